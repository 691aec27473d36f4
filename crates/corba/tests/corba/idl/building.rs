//! Generated code builds, and passes clippy.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tactum_corba::idl::{Settings, Specification};
use tactum_testkit::corba::{rustc_with_corba, succeed};
use tactum_testkit::{need, workspace};

use super::{RUNTIME, own_file, read};

fn passes_clippy(specification: &Specification) {
    // rustup puts the name on the path even if the component is not installed.
    let answer = Command::new("clippy-driver").arg("--version").output();
    if need(answer.is_ok_and(|answer| answer.status.success()), "clippy") {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("made.rs"), specification.to_rust(RUNTIME)).unwrap();
        let mut clippy = rustc_with_corba("clippy-driver");
        clippy.args(["--crate-type", "lib", "--emit", "metadata", "--out-dir"]).arg(folder.path());
        succeed(clippy.arg(folder.path().join("made.rs")));
    }
}

#[test]
fn the_generated_files_in_the_repository_are_current() {
    let example = workspace().join("crates/tactum/examples/corba/axis.rs");
    for (idl, rust, runtime) in [
        (own_file("mapping.idl"), own_file("mapping.rs"), RUNTIME),
        (workspace().join("examples/corba/axis.idl"), example, "::tactum::corba"),
    ] {
        let is_current = read(idl.clone()).to_rust(runtime) == fs::read_to_string(&rust).unwrap();
        assert!(is_current, "run: tactum orb idl {idl:?} --runtime {runtime} -o {rust:?}");
    }
}

#[test]
fn awkward_names_and_types_build_and_what_is_left_out_is_named() {
    let specification = read(own_file("oddities.idl"));
    let warnings = specification.warnings.to_string();
    for expected in [
        "oddities.idl:33:17: warning: `Here` is left out: local interfaces",
        "oddities.idl:37:8: warning: `Dependent` is left out: value types",
        "oddities.idl:44:8: warning: `Awkward::gone` is left out: fixed-point",
        "oddities.idl:45:8: warning: `Awkward::also_gone` is left out: contexts",
    ] {
        assert!(warnings.contains(expected), "{warnings}");
    }
    passes_clippy(&specification);
}

#[test]
fn the_standard_services_build() {
    let folders = ["/usr/share/idl/omniORB/COS", "/usr/share/idl/omniORB"].map(PathBuf::from);
    if !need(folders[0].is_dir(), "the package omniorb-idl") {
        return;
    }
    let mut files: Vec<_> =
        fs::read_dir(&folders[0]).unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    let (settings, mut refused) =
        (Settings { folders: folders.into(), macros: Vec::new() }, Vec::new());
    files.retain(|file| {
        let outcome = Specification::read(std::slice::from_ref(file), &settings);
        outcome.map_err(|error| refused.push(error)).is_ok()
    });
    // The package lacks that file, and its own compiler refuses the same three.
    assert!(refused.iter().all(|it| it.cause.contains("`IOP.idl`") && it.place.line().is_some()));
    assert!(refused.len() == 3 && files.len() > 50, "{refused:?}");
    let all = Specification::read(&files, &settings).unwrap_or_else(|error| panic!("{error}"));
    assert!(all.files.iter().any(|file| file.ends_with(Path::new("CosTrading.idl"))));
    passes_clippy(&all);
}
