//! Building and running the programs in `crates/tactum/tests/peers/corba`.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{need, need_program, workspace};

/// Keeps a program of omniORB on the loopback.
pub const ON_LOOPBACK: [&str; 2] = ["-ORBendPoint", "giop:tcp:127.0.0.1:"];

pub fn peer_source(file: &str) -> PathBuf {
    workspace().join("crates/tactum/tests/peers/corba").join(file)
}

/// Builds `NAME.cc` with the stubs of `idl`, and returns the program.
pub fn omniorb_peer(name: &str, idl: &[PathBuf]) -> Option<PathBuf> {
    if !(need_program("omniidl") && need_program("g++")) {
        return None;
    }
    let source = peer_source(&format!("{name}.cc"));
    let folder = cached(name, idl.iter().chain([&source]), |folder| {
        // One translation unit, because omniORB's headers take most of the time.
        let mut whole = format!("#include {source:?}\n");
        for file in idl {
            let includes = ["-I/usr/share/idl/omniORB", "-I/usr/share/idl/omniORB/COS"];
            succeed(
                Command::new("omniidl")
                    .args(["-bcxx", "-Wba"])
                    .args(includes)
                    .arg(file)
                    .current_dir(folder),
            );
            let stem = file.file_stem().unwrap().to_str().unwrap();
            whole += &format!("#include <{stem}SK.cc>\n");
        }
        let dynamic =
            idl.iter().map(|file| format!("{}DynSK.cc", file.file_stem().unwrap().display()));
        fs::write(folder.join("whole.cc"), &whole).unwrap();
        let mut compiler = Command::new("g++");
        compiler.args([
            "-O0",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-isystem",
            ".",
            "-isystem",
            "/usr/include/COS",
        ]);
        compiler.args(["-Wno-unused-variable", "-o", name]);
        if let [_] = idl {
            compiler.arg("whole.cc");
        } else {
            compiler.arg(&source).args(dynamic.clone().map(|file| file.replace("DynSK", "SK")));
        }
        compiler.args(dynamic).args(["-lCOSDynamic4", "-lCOS4", "-lomniDynamic4", "-lomniORB4"]);
        succeed(compiler.args(["-lomnithread", "-pthread"]).current_dir(folder));
    });
    Some(folder.join(name))
}

/// Builds `CLASS.java` with the stubs of `idl`. `$TACTUM_JACORB` names the folder of the jars.
pub fn jacorb_peer(class: &str, idl: &Path) -> Option<impl Fn() -> Command + use<>> {
    let jars = std::env::var("TACTUM_JACORB").unwrap_or_default();
    if !(need(!jars.is_empty(), "JacORB's jars in the folder $TACTUM_JACORB")
        && need_program("javac"))
    {
        return None;
    }
    let (source, jars) = (peer_source(&format!("{class}.java")), format!("{jars}/*"));
    let quick = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"];
    let folder = cached(class, [&source, &idl.into()].into_iter(), |folder| {
        let mut stubs = Command::new("java");
        stubs.args(quick).args(["-cp", &jars, "org.jacorb.idl.parser", "-d"]);
        succeed(stubs.arg(folder).arg(idl));
        let mut compiler = Command::new("javac");
        compiler.args(quick.map(|flag| format!("-J{flag}"))).args(["-cp", &format!(".:{jars}")]);
        compiler.args(["-Xlint:all,-path,-serial,-rawtypes,-unchecked,-cast,-static", "-Werror"]);
        succeed(compiler.args(["-encoding", "UTF-8", "-d", "."]).arg(&source).current_dir(folder));
    });
    let class = class.to_owned();
    Some(move || {
        let mut java = Command::new("java");
        java.args(quick).args(["-cp", &format!("{}:{jars}", folder.display()), &class]);
        java
    })
}

/// The Rust compiler or clippy, with `tactum_corba` as the tests have just been built with it.
pub fn rustc_with_corba(program: &str) -> Command {
    rustc_with(program, "tactum_corba")
}

/// The same for any one crate of the workspace that this test depends on.
pub fn rustc_with(program: &str, library: &str) -> Command {
    let libraries = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    let is_it = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with(&format!("lib{library}-")) && name.ends_with(".rlib")
    };
    let built = fs::read_dir(&libraries).unwrap().map(|entry| entry.unwrap().path()).filter(is_it);
    let newest = built.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap();
    let mut command = Command::new(program);
    command.args(["--edition", "2024", "-D", "warnings", "-L"]).arg(libraries);
    command.arg("--extern").arg(format!("{library}={}", newest.display()));
    command
}

/// Builds once for each content of the inputs, also if several tests ask at the same time.
fn cached<'p>(
    name: &str,
    inputs: impl Iterator<Item = &'p PathBuf>,
    build: impl FnOnce(&Path),
) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    inputs.for_each(|input| fs::read(input).unwrap().hash(&mut hasher));
    let target = std::env::current_exe().unwrap().ancestors().nth(3).unwrap().to_owned();
    let folder = target.join(format!("corba-peers/{name}-{:x}", hasher.finish()));
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if !folder.join("built").exists() {
        build(&folder);
        fs::write(folder.join("built"), "").unwrap();
    }
    folder
}

/// Returns what it printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let [printed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{command:?}: {}\n{printed}\n{errors}", output.status);
    printed.into()
}

/// Only its output is read.
pub type Peer = crate::peer::Peer<false>;
