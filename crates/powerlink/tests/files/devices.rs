use proptest::prelude::*;
use tactum_config::Source;
use tactum_powerlink::dictionary::{Device, Dictionary};
use tactum_powerlink::files;

use crate::{example, spliced};

fn read(bytes: &[u8]) -> Result<Device, String> {
    let source = Source::decode("d.xdd", bytes).map_err(|error| error.to_string())?;
    files::read_device(&source).map(|loaded| loaded.value).map_err(|found| found.to_string())
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = example("valve-island.xdd").replace("Example valve", "Prüf");
    let clean = read(text.as_bytes()).unwrap();
    assert_eq!(clean.product_name, "Prüf island");
    let utf16 = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    let padding = format!("<!-- {} -->\n<ObjectList>", "x".repeat(5 << 20));
    for saved in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        text.chars().map(|c| c as u8).collect(),
        utf16.collect(),
        format!("\n\n{}", text.replace("\"rw\"", "\"RW\"").replace("index=\"", "index=\"0x"))
            .into_bytes(),
        text.replace("<ObjectList>", &padding).into_bytes(),
    ] {
        assert!(read(&saved).unwrap() == clean);
    }
}

#[test]
fn a_fault_is_told_with_its_line() {
    let text = example("valve-island.xdd");
    for (good, bad, words) in [
        ("</vendorName>", "</vendor>", "not well-formed"),
        ("index=\"2000\"", "index=\"20G0\"", "`index` is `20G0`"),
        ("index=\"2002\"", "index=\"2001\"", "described twice"),
        ("highLimit=\"500\"", "highLimit=\"70000\"", "0 to 65535"),
        ("\"TPDO\"", "\"yes\"", "one of no, default"),
        ("uniqueIDRef=\"status\"", "uniqueIDRef=\"state\"", "nothing has"),
        ("<!-- An", "<!DOCTYPE a [<!ENTITY b \"c\">]><!-- An", "entities"),
        ("<DeviceIdentity>", &"<a b='/>'>".repeat(100_000), "nested more than 64"),
    ] {
        let line = text[..=text.find(good).unwrap()].lines().count();
        let told = read(text.replacen(good, bad, 1).as_bytes()).unwrap_err();
        let first = told.lines().next().unwrap();
        assert!(told.contains(words), "{told}");
        assert!(first.starts_with(&format!("d.xdd:{line}:")), "line {line}: {first}");
    }
    let endless = text.replace("<INT/>", "<dataTypeIDRef uniqueIDRef=\"status_type\"/>");
    assert!(read(endless.as_bytes()).unwrap_err().contains("contains itself"));
    assert!(read(&text.as_bytes()[..5000]).unwrap_err().contains("\nfix: "));
}

proptest! {
    #![proptest_config(tactum_testkit::seeded(300))]
    #[test]
    fn a_damaged_file_is_refused_or_gives_a_dictionary(
        at: prop::sample::Index,
        length in 0..3_usize,
        word in prop::sample::select(&["", "F", "0", "99999", "<", "\"", "é", "&", "<!--", "-"][..]),
    ) {
        match read(spliced(&example("valve-island.xdd"), at, length, word).as_bytes()) {
            Err(told) => prop_assert!(told.starts_with("d.xdd:") && told.contains("\nfix: ")),
            Ok(device) => {
                let dictionary = Dictionary::new(device.into());
                for entry in dictionary.device().entries() {
                    let value = dictionary.bytes(dictionary.handle(entry.address).unwrap());
                    prop_assert!(value.starts_with(&entry.default));
                }
            }
        }
    }
}
