//! Sorts the program's code by the crate that it comes from, so that only code which may run in a
//! cycle has to be locked in memory. `tactum_sys::residence` reads the sections made here.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Crates that never run on a real-time thread of the `tactum` command.
const ORDINARY: &str = "tactum tactum_config tactum_host tactum_plans tactum_report tactum_results \
    tactum_serve tactum_sim addr2line anst* arrow_* axum* bytes chrono clap* flatbuffers flate2 \
    flume futures* gimli http* hyper* jiff* matchit minijinja miniz_oxide mio object roxmltree \
    roff rumqttc rustc_demangle saphyr_parser schemars serde* socket2 strsim tokio* tower*";

/// Each field's section, and its crates.
const FIELDS: [(&str, &str); 6] = [
    ("control", "tactum_control"),
    ("corba", "tactum_corba"),
    ("epics", "tactum_epics"),
    ("pins", "tactum_io"),
    ("powerlink", "tactum_powerlink"),
    ("tsn", "tactum_tsn ring"),
];

/// How a vector grows, which a crate takes from any crate below it that has it for the same type.
/// In a field's section, it would make that field seem to be in use.
const BORROWED: &str = ".text*grow_one* .text*finish_grow*";

/// The standard library's code for the backtrace of a panic.
const BACKTRACE: &str = "*/libstd-*.rlib:*(.text*gimli* .text*addr2line* .text*backtrace_rs*) ";

/// A page on any processor. One lies between two sections, so that each can be a mapping of its own.
const PAGE: &str = "CONSTANT(MAXPAGESIZE)";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Without optimisation, a crate borrows generic code from whichever other crate has it.
    if env::var("PROFILE").is_ok_and(|profile| profile != "release") {
        return;
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let script = folder.join("sections.ld");
    fs::write(&script, linker_script()).expect("the build folder can be written");
    let argument = format!("-T{}", script.display());
    if linker_takes(&argument, &folder) {
        println!("cargo::rustc-link-arg-bins={argument}");
    } else {
        println!(
            "cargo::warning=this linker takes no script, so all code will be locked in memory"
        );
    }
}

fn linker_script() -> String {
    let inputs = |crates: &str, sections: &str| -> String {
        crates.split_whitespace().map(|name| format!("*/lib{name}-*.rlib:*({sections}) ")).collect()
    };
    let section = |name: &str, inputs: &str| {
        format!("  {name} ALIGN({PAGE}) + {PAGE} : {{ {inputs}. = ALIGN({PAGE}); }}\n")
    };
    let borrowed = FIELDS.map(|(_, crates)| inputs(crates, BORROWED)).concat();
    let fields = FIELDS
        .map(|(name, crates)| section(&format!(".text.field.{name}"), &inputs(crates, ".text*")))
        .concat();
    let code = section(".text.ordinary", &(inputs(ORDINARY, ".text*") + BACKTRACE));
    let constants = section(".rodata.ordinary", &inputs(ORDINARY, ".rodata*"));
    format!(
        "SECTIONS {{\n  .text.borrowed : {{ {borrowed}}}\n{fields}{code}}} INSERT AFTER .text;\n\
         SECTIONS {{\n{constants}}} INSERT AFTER .rodata;\n"
    )
}

/// GNU ld and lld do; mold and gold do not.
fn linker_takes(argument: &str, folder: &Path) -> bool {
    let source = folder.join("probe.rs");
    fs::write(&source, "fn main() {}").expect("the build folder can be written");
    let variable = |name| env::var(name).unwrap_or_default();
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    Command::new(variable("RUSTC"))
        .args(flags.split('\x1f').filter(|flag| !flag.is_empty()))
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args(["--target", &variable("TARGET"), &format!("-Clink-arg={argument}"), "--out-dir"])
        .args([folder, &source])
        .output()
        .is_ok_and(|output| output.status.success())
}
