//! `tactum powerlink sdo backup` and `restore`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;
use tactum_config::{Diagnostics, Source};
use tactum_core::units::counted;
use tactum_powerlink::backup::{Backup, Restored, Storage, identity_of};
use tactum_powerlink::files::{Loaded, SIZE_LIMIT};
use tactum_results::store;

use super::{Names, Target, outcome, refusal_json, standard_device};
use crate::cli::console;
use crate::cli::failure::{Failure, Outcome};
use crate::cli::powerlink::reach::{print_json, print_lines, warn};
use crate::cli::powerlink::station;

#[derive(Args)]
pub struct Take {
    file: PathBuf,
    /// Also save this object or entry, although process data can write it. May repeat
    #[arg(long, value_name = "OBJECT")]
    also: Vec<String>,
    /// Replace the file
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    names: Names,
    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
pub struct Restore {
    file: PathBuf,
    /// Only read the file, and print it as it is understood
    #[arg(long, conflicts_with = "json")]
    check: bool,
    /// Restore although the node is another kind of device
    #[arg(long)]
    any_device: bool,
    /// Do not tell the node to keep the values over a reset
    #[arg(long)]
    no_store: bool,
    #[command(flatten)]
    target: Target,
}

/// Before the transfer, which may take long.
pub fn check_writable(path: &Path, force: bool) -> Result<(), Failure> {
    if path.is_file() && !force {
        let cause = format!("{} exists", path.display());
        return Err(Failure::bad_input(cause, "choose another name, or add --force to replace it"));
    }
    Ok(())
}

pub fn take(arguments: Take) -> Result<Outcome, Failure> {
    let Take { file, also, force, names, target } = arguments;
    check_writable(&file, force)?;
    let mut node = target.open()?;
    let device = names.device(&target, &mut node)?;
    let (is_standard, device) = (device.is_none(), device.unwrap_or_else(standard_device));
    let mut chosen = BTreeSet::new();
    for object in &also {
        let entries = device.select(object).map_err(|e| Failure::BadInput(e.to_string()))?;
        chosen.extend(entries.iter().filter(|e| e.access.is_writable()).map(|e| e.address));
    }
    let (backup, omitted) = Backup::take(&mut node, &device, &chosen)?;
    let text = backup.to_string();
    store::write_new(&file, text.as_bytes(), force)?;
    // The day of the restore is too late to learn that the file is past a limit.
    if file.is_file() {
        load(&file)?;
    }

    omitted.refused.iter().for_each(|refusal| warn(&format!("error: the node refuses {refusal}")));
    if is_standard {
        warn("warning: only the standard objects are saved; give --xdd for the device's own");
    }
    let (saved, outputs) = (backup.parameters.len(), omitted.outputs);
    if target.json {
        let refused: Vec<_> = omitted.refused.iter().map(refusal_json).collect();
        print_json(&json!({ "saved": saved, "outputs_left_out": outputs, "refused": refused }))?;
    } else {
        let count = counted(saved as u64, "parameter");
        let mut lines = vec![format!("{count} saved in {}.", file.display())];
        lines.extend((outputs > 0).then(|| {
            format!("Left out: {outputs} that process data can write; --also takes those in.")
        }));
        print_lines(&lines)?;
    }
    Ok(outcome(&omitted.refused))
}

fn load(path: &Path) -> Result<Backup, Failure> {
    let read = || {
        let bytes = Source::read_bytes(path, SIZE_LIMIT)?;
        let value = Backup::read(&Source::decode(&path.display().to_string(), &bytes)?)?;
        Ok(Loaded { value, remarks: Diagnostics::default() })
    };
    station::accept(read())
}

pub fn restore(arguments: Restore) -> Result<Outcome, Failure> {
    let Restore { file, check, any_device, no_store, target } = arguments;
    let backup = load(&file)?;
    if check {
        return console::print(&backup.to_string()).map(|()| Outcome::Done);
    }
    let mut node = target.open()?;
    if let Some(mismatch) = backup.mismatch(&identity_of(&mut node)?).filter(|_| !any_device) {
        let cause = format!("the node is another kind of device: {mismatch}; nothing was written");
        return Err(Failure::bad_input(cause, "check node and file, or add --any-device"));
    }
    let Restored { written, unchanged, refused, storage } = backup.restore(&mut node, !no_store)?;
    for refusal in &refused {
        let parameter = backup.parameters.iter().find(|p| p.address == refusal.address);
        let name = parameter.map_or("", |parameter| &parameter.name);
        warn(&format!("error: the node refuses {name} at {refusal}"));
    }
    if target.json {
        print_json(&json!({
            "written": written,
            "unchanged": unchanged,
            "refused": refused.iter().map(refusal_json).collect::<Vec<_>>(),
            "stored": storage == Storage::Stored,
        }))?;
    } else {
        let (count, refusals) = (counted(written as u64, "parameter"), refused.len());
        let kept = match storage {
            Storage::Stored => "The node has stored them.".into(),
            Storage::NotAsked => "They are not stored, and last until the node is reset.".into(),
            Storage::Refused(code) => format!("They last until a reset, as storing failed: {code}"),
        };
        print_lines(&[
            format!("{count} written, {unchanged} unchanged, {refusals} refused."),
            kept,
        ])?;
    }
    Ok(outcome(&refused))
}
