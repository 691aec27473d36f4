//! Outputs in one register, of a UIO device whose memory is a plain file.

use std::fs;

use tactum_io::{Devices, ErrorKind};
use tempfile::TempDir;

use crate::named;

#[test]
fn outputs_share_a_register_but_no_bit_and_never_undo_each_other() {
    let root = TempDir::new().unwrap();
    let (map, node) = (root.path().join("sys/class/uio/uio0/maps/map0"), root.path().join("dev"));
    [&map, &node].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    fs::write(map.join("size"), "0x4\n").unwrap();
    let (node, devices) = (node.join("uio0"), Devices::at(root.path()));
    fs::write(&node, 0x80_u32.to_ne_bytes()).unwrap();
    let register = || u32::from_ne_bytes(fs::read(&node).unwrap().try_into().unwrap());
    let open = |options: &str| devices.output(&named(&format!("uio0:0{options}")), false);

    let (mut first, mut second) = (open("+mask=1").unwrap(), open("+mask=6+active-low").unwrap());
    assert_eq!(register(), 0x86);
    for overlapping in ["+mask=0x12", ""] {
        assert_eq!(open(overlapping).err().unwrap().kind, ErrorKind::Busy);
    }
    first.set(true).unwrap();
    first.set(false).unwrap();
    // As a thread would read it that was overtaken between its reading and its writing.
    fs::File::options()
        .write(true)
        .open(&node)
        .and_then(|mut file| std::io::Write::write_all(&mut file, &0x87_u32.to_ne_bytes()))
        .unwrap();
    second.set(true).unwrap();
    assert_eq!(register(), 0x80);

    drop(second);
    assert_eq!(register(), 0x86);
    assert!(open("+mask=2").is_ok());
}
