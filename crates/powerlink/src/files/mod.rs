//! Users' files: network files in YAML, `mnobd.cdc`, and XDD and XDC device descriptions.
//!
//! Every reader returns all the problems that it finds. None looks at the time that the frames
//! take: ask [`Budget`](crate::network::Budget) before starting a network.

mod cdc;
mod conformance;
mod layout;
mod xdd;
mod xml;
mod yaml;

use std::path::Path;

use tactum_config::{Diagnostics, Place, Source};
use tactum_core::{Bytes, Refused, text};

pub use cdc::read_cdc;
pub use conformance::{check_device, match_devices};
pub use layout::device_signals;
pub use xdd::read_device;
pub use yaml::{network_schema, read_network};

use crate::dictionary::Device;
use crate::network::Network;

pub const SIZE_LIMIT: Bytes = Bytes(32 << 20);

/// What was read, and the warnings and notes that came with it.
#[derive(Debug)]
pub struct Loaded<T> {
    pub value: T,
    pub remarks: Diagnostics,
}

#[derive(Debug)]
pub enum Contents {
    Network(Network),
    Cdc(Network),
    Device(Device),
}

impl<T> Loaded<T> {
    fn unless_errors(value: T, found: Diagnostics) -> Result<Self, Diagnostics> {
        found.into_result().map(|remarks| Self { value, remarks })
    }

    fn map<U>(self, change: impl FnOnce(T) -> U) -> Loaded<U> {
        Loaded { value: change(self.value), remarks: self.remarks }
    }
}

/// Reads a file of any kind, which its ending tells, or else its content.
pub fn load(path: &Path) -> Result<Loaded<Contents>, Diagnostics> {
    let name = path.display().to_string();
    let bytes = Source::read_bytes(path, SIZE_LIMIT)?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let start = text::decode(&bytes[..bytes.len().min(256)]);
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let (is_cdc, is_xml) = match &*ending {
        "cdc" | "xdd" | "xdc" | "yaml" | "yml" => (ending == "cdc", ending.starts_with('x')),
        _ => (start.contains('\0'), start.trim_start().starts_with('<')),
    };
    if is_cdc {
        let names = folder.join("xap.xml");
        let names = names.is_file().then(|| read_source(&names)).transpose()?;
        Ok(read_cdc(&name, &bytes, names.as_ref())?.map(Contents::Cdc))
    } else if is_xml {
        Ok(read_device(&Source::decode(&name, &bytes)?)?.map(Contents::Device))
    } else if bytes.len() as u64 > Source::SIZE_LIMIT.0 {
        let cause = format!("is larger than {}", Source::SIZE_LIMIT);
        Err(Place::file(&name).error(cause, "check that it is the right file").into())
    } else {
        Ok(read_network(&Source::decode(&name, &bytes)?, folder)?.map(Contents::Network))
    }
}

/// Reads a network file or a CDC.
pub fn load_network(path: &Path) -> Result<Loaded<Network>, Diagnostics> {
    let Loaded { value, remarks } = load(path)?;
    match value {
        Contents::Network(value) | Contents::Cdc(value) => Ok(Loaded { value, remarks }),
        Contents::Device(_) => {
            let fix = "give a network file that names it under `device`, or a CDC";
            let place = Place::file(&path.display().to_string());
            Err(place.error("describes a device, not a network", fix).into())
        }
    }
}

/// Reads an XDD or XDC.
pub fn load_device(path: &Path) -> Result<Loaded<Device>, Diagnostics> {
    read_device(&read_source(path)?)
}

fn read_source(path: &Path) -> Result<Source, tactum_config::Diagnostic> {
    Source::decode(&path.display().to_string(), &Source::read_bytes(path, SIZE_LIMIT)?)
}

/// An error that reads "cause\nfix: …", at a place.
fn placed(place: &Place, subject: &str, error: impl ToString) -> tactum_config::Diagnostic {
    let Refused { cause, fix } = Refused::from_message(&error.to_string(), "correct it");
    place.error(format!("{subject}: {cause}"), fix)
}
