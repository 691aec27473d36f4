//! What each fuzz target does with an input, and the inputs that it starts from.
//!
//! `.fuzz/` wraps these for libFuzzer. They live here so that they are run on their seeds with
//! the other tests. No target writes to a file, connects to an address or loads a library that its
//! input names.

// Otherwise empty, so that it adds nothing to the product's build.
#![cfg(any(test, fuzzing))]

#[cfg(fuzzing)]
pub mod command;
pub mod control;
pub mod corba;
pub mod epics;
mod fields;
pub mod host;
mod input;
mod mutation;
pub mod plans;
pub mod powerlink;
pub mod results;
mod seeds;
mod stage;
#[cfg(test)]
mod tests;
pub mod text;
pub mod tsn;

use std::sync::LazyLock;
use std::{env, fs, process};

use mutation::Vocabulary;
pub use seeds::Seeds;

pub struct Target {
    pub name: &'static str,
    /// Its module here, which is mostly named as the crate that it tries.
    field: &'static str,
    /// Panics at a fault, and says whether the input was good enough to be used.
    pub run: fn(&[u8]) -> bool,
    pub seeds: fn(&Seeds) -> Vec<Vec<u8>>,
}

macro_rules! targets {
    ($($module:ident: $($name:ident $seeds:ident),+;)+) => {
        &[$($(Target {
            name: stringify!($name),
            field: stringify!($module),
            run: $module::$name,
            seeds: $module::$seeds,
        },)+)+]
    };
}

pub const TARGETS: &[Target] = targets! {
    text: words word_seeds, yaml yaml_seeds;
    results: import import_seeds, result result_seeds, result_fields field_seeds,
        fleet field_seeds;
    plans: plan plan_seeds, far_end far_seeds;
    tsn: tsn_scenario scenario_seeds, tsn_frames frame_seeds;
    powerlink: capture capture_seeds, powerlink_frames frame_seeds, powerlink_sdo sdo_seeds,
        powerlink_network network_seeds, powerlink_cdc cdc_seeds, powerlink_xdd xdd_seeds,
        powerlink_stored stored_seeds, powerlink_ip ip_seeds;
    control: loop_file loop_seeds, expression expression_seeds, parameters parameter_seeds,
        recording recording_seeds, marte marte_seeds, control_socket socket_seeds, http http_seeds;
    epics: epics_database database_seeds, epics_script script_seeds, epics_access access_seeds,
        epics_calc calc_seeds, ca_server server_seeds, ca_search server_seeds,
        ca_client client_seeds, epics_variables variable_seeds;
    corba: giop giop_seeds, corba_any any_seeds, corba_reference reference_seeds,
        corba_naming naming_seeds, corba_events event_seeds, corba_json json_seeds, idl idl_seeds;
    host: kernel_text kernel_seeds, ftrace ftrace_seeds, netlink netlink_seeds, ptp ptp_seeds,
        iio iio_seeds, tuning_record record_seeds, own_process process_seeds;
};

/// The command line offers itself only to a build for fuzzing, since its crate is the public one.
#[cfg(fuzzing)]
const COMMAND_TARGETS: &[Target] = targets! {
    command: plan_flags key_seeds, command_line line_seeds;
};
#[cfg(not(fuzzing))]
const COMMAND_TARGETS: &[Target] = &[];

/// The target that `$TACTUM_FUZZ` names. The first call adds its seeds to its corpus, and without
/// a name lists the targets and exits.
pub fn chosen() -> &'static Target {
    static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
        let name = env::var("TACTUM_FUZZ").unwrap_or_default();
        let targets = TARGETS.iter().chain(COMMAND_TARGETS);
        let Some(target) = targets.clone().find(|target| target.name == name) else {
            targets.for_each(|target| println!("{}", target.name));
            process::exit(if name.is_empty() { 0 } else { 2 });
        };
        let corpus = seeds::in_repository(".fuzz/corpus").join(name);
        fs::create_dir_all(&corpus).expect("a folder for the corpus");
        for (number, seed) in (target.seeds)(&Seeds::with_samples()).iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed).expect("room for a seed");
        }
        target
    });
    &CHOSEN
}

/// An input of the [`chosen`] target with a word, number or line changed. `None` leaves it to
/// libFuzzer, which changes bytes.
pub fn mutated(input: &[u8], seed: u32) -> Option<Vec<u8>> {
    static VOCABULARY: LazyLock<Vocabulary> =
        LazyLock::new(|| Vocabulary::of(chosen(), &Seeds::with_samples()));
    VOCABULARY.mutate(input, seed)
}
