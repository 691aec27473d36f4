//! The user's files on their way to the far end. They get names of ours, and have been checked.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tactum_config::{Node, Source, Value};
use tactum_plans::far::SentFile;
use tactum_powerlink::files::SIZE_LIMIT;

use crate::cli::failure::Failure;

pub fn scenarios(paths: &[PathBuf]) -> Result<Vec<SentFile>, Failure> {
    let send = |(index, path): (_, &PathBuf)| read(path, format!("scenario-{index}.yaml"), true);
    (1..).zip(paths).map(send).collect()
}

/// A network file with its device files, or a CDC with the names of its signals.
pub fn network(path: &Path) -> Result<Vec<SentFile>, Failure> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let Ok(root) = Source::read(path).and_then(|source| source.yaml()) else {
        let names = Some(folder.join("xap.xml")).filter(|names| names.is_file());
        let names = names.map(|names| read(&names, "xap.xml".into(), false));
        return [read(path, "network.cdc".into(), true)].into_iter().chain(names).collect();
    };
    let mut devices = Vec::new();
    let text = rewrite(&root, &[], &mut devices);
    let device = |(index, written): (usize, &String)| {
        read(&folder.join(written.trim().replace('\\', "/")), device_name(index), false)
    };
    let network = SentFile::new("network.yaml", true, text.as_bytes());
    [Ok(network)].into_iter().chain(devices.iter().enumerate().map(device)).collect()
}

fn device_name(index: usize) -> String {
    format!("device-{}.xdd", index + 1)
}

/// The same tree, in which each node's `device` is the name that the file is sent under.
fn rewrite(node: &Node, keys: &[&str], devices: &mut Vec<String>) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    match (&node.value, keys) {
        (Value::Empty, _) => String::new(),
        (Value::Text(path), ["nodes", _, "device"]) => {
            let known = devices.iter().position(|known| **known == **path);
            let index = known.unwrap_or(devices.len());
            devices.extend(known.is_none().then(|| path.to_string()));
            device_name(index)
        }
        (Value::Text(text), _) => quoted(text),
        (Value::List(items), _) => {
            let items: Vec<_> = items.iter().map(|item| rewrite(item, &[""], devices)).collect();
            format!("[{}]", items.join(", "))
        }
        (Value::Map(entries), _) => {
            let entries = entries.iter().map(|entry| {
                let value = rewrite(&entry.node, &[keys, &[&*entry.key]].concat(), devices);
                format!("{}: {value}", quoted(&entry.key))
            });
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}

fn read(path: &Path, name: String, is_config: bool) -> Result<SentFile, Failure> {
    if !path.is_file() {
        let cause = format!("{} cannot be read a second time, to send it", path.display());
        return Err(Failure::bad_input(cause, "give a file, and not a pipe"));
    }
    let bytes = Source::read_bytes(path, SIZE_LIMIT);
    let bytes = bytes.map_err(|error| Failure::BadInput(error.to_string()))?;
    Ok(SentFile::new(name, is_config, &bytes))
}

/// The files on the far machine. They may hold keys, so they are private and gone before a run.
pub struct Unpacked(PathBuf);

impl Unpacked {
    pub fn new(files: &[SentFile]) -> io::Result<Self> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let name = format!("tactum-far-{}-{now:x}", std::process::id());
        let make = |parent: PathBuf| {
            let path = parent.join(&name);
            DirBuilder::new().mode(0o700).create(&path).map(|()| Self(path))
        };
        let folder = make("/dev/shm".into()).or_else(|_| make(std::env::temp_dir()))?;
        files.iter().try_for_each(|file| fs::write(folder.path(file), file.bytes()))?;
        Ok(folder)
    }

    pub fn path(&self, file: &SentFile) -> PathBuf {
        self.0.join(Path::new(&file.name).file_name().unwrap_or_default())
    }
}

impl Drop for Unpacked {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use tactum_powerlink::files::load_network;

    use super::*;

    #[test]
    fn every_example_network_reads_the_same_at_the_far_end() {
        let examples = tactum_testkit::workspace().join("examples/powerlink");
        let describe = |path: &Path| format!("{:?}", load_network(path).unwrap().value);
        for name in ["minimal", "chained", "press", "servo"] {
            let path = examples.join(format!("{name}.yaml"));
            let Ok(files) = network(&path) else { panic!("{name} cannot be sent") };
            let unpacked = Unpacked::new(&files).unwrap();
            let there = unpacked.path(&files[0]);
            assert!(describe(&there) == describe(&path), "{name}");
            drop(unpacked);
            assert!(!there.parent().unwrap().exists());
        }
    }
}
