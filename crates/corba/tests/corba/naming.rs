//! Our naming service and our client, with each other and with omniORB's.

use std::process::{Command, Stdio};

use tactum_corba::client::{Error, Object};
use tactum_corba::exception::ExceptionKind;
use tactum_corba::ior::Ior;
use tactum_corba::naming::{self, Context, Missing, Name, NamingError, resolve};
use tactum_corba::server::Config;
use tactum_testkit::corba::{ON_LOOPBACK, Peer, succeed};
use tactum_testkit::{eventually, need_program};

use crate::stage::{Stage, patient};

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn service() -> (Stage, Ior) {
    let stage = Stage::new(Config::loopback());
    let root = naming::serve(&stage.server.adapter);
    (stage, root)
}

/// What any service has to do.
fn exercise(root: &Ior, object: &Ior) {
    let (context, axis) =
        (Context::new(root.clone(), patient()), name(r"plant.site/cell/x\.1.axis"));
    context.make_parents(&axis).unwrap();
    context.bind(&axis, object).unwrap();
    assert!(matches!(context.bind(&axis, object), Err(NamingError::AlreadyBound)));
    context.rebind(&axis, object).unwrap();
    let address = root.iiop_profiles().next().unwrap().unwrap().address;
    assert_eq!(
        resolve(&format!("corbaname::{address}#plant.site/cell/x%5c.1.axis"), &patient()).unwrap(),
        *object
    );
    let missing = context.resolve(&name("plant.site/none/x")).unwrap_err();
    assert!(
        matches!(missing, NamingError::NotFound { why: Missing::Node, rest } if rest == name("none/x"))
    );

    let object_itself = context.remove_context(&axis).unwrap_err();
    assert!(matches!(object_itself, NamingError::NotFound { why: Missing::NotContext, .. }));
    let cell = context.open(&name("plant.site/cell")).unwrap();
    (0..450).for_each(|index| cell.bind(&name(&format!("n{index}")), object).unwrap());
    let listed = cell.list().unwrap();
    assert!(listed.len() == 451 && listed.iter().all(|binding| !binding.is_context));
    assert!(matches!(cell.destroy(), Err(NamingError::NotEmpty)));
    listed.iter().for_each(|binding| cell.unbind(&binding.name).unwrap());
    cell.destroy().unwrap();
    assert!(cell.list().is_err() && context.list().unwrap()[0].is_context);
}

#[test]
fn our_client_uses_our_service() {
    let (stage, root) = service();
    exercise(&root, &stage.ior);
}

#[test]
fn our_client_uses_omninames() {
    if !need_program("omniNames") {
        return;
    }
    let (folder, (stage, _)) = (tempfile::tempdir().unwrap(), service());
    let log = folder.path().join("log");
    let mut command = Command::new("omniNames");
    command.args(["-start", "-ignoreport", "-datadir"]).arg(folder.path()).args(ON_LOOPBACK);
    let _names = Peer::start(command.stderr(Stdio::from(std::fs::File::create(&log).unwrap())));
    let announced = || {
        let text = std::fs::read_to_string(&log).unwrap();
        Some(format!("IOR:{}", text.split_once("IOR:")?.1.split_once('\n')?.0))
    };
    eventually("omniNames prints its reference", || announced().is_some());
    exercise(&resolve(&announced().unwrap(), &patient()).unwrap(), &stage.ior);
}

#[test]
fn nameclt_uses_our_service() {
    if !need_program("nameclt") {
        return;
    }
    let (stage, _) = service();
    let (address, object) = (stage.server.adapter.address(), stage.ior.to_string());
    let command = |words: &str| {
        let mut command = Command::new("nameclt");
        command.args(["-ORBInitRef", &format!("NameService=corbaloc::{address}/NameService")]);
        command.args(words.split(' '));
        command
    };
    let run = |words: &str| succeed(&mut command(words));
    let complaint =
        |words: &str| String::from_utf8(command(words).output().unwrap().stderr).unwrap();
    run("bind_new_context plant.site");
    run(&format!("bind plant.site/x.axis {object}"));
    run(&format!("-advanced rebind plant.site/y {object}"));
    assert!(complaint(&format!("bind plant.site/y {object}")).contains("AlreadyBound"));
    assert_eq!([run("list"), run("list plant.site")], ["plant.site/\n", "x.axis\ny\n"]);
    assert_eq!(resolve(&run("resolve plant.site/y"), &patient()).unwrap(), stage.ior);
    assert!(complaint("resolve plant.site/z").contains("missing node"));
    assert!(complaint("remove_context plant.site").contains("NotEmpty"));
    for words in ["unbind plant.site/y", "unbind plant.site/x.axis", "remove_context plant.site"] {
        run(words);
    }
    assert_eq!(run("list"), "");
}

#[test]
fn a_name_leads_on_to_another_service() {
    let ((stage, near), (_far, far)) = (service(), service());
    let [near, other] = [near, far.clone()].map(|root| Context::new(root, patient()));
    near.bind_context(&name("far"), &far).unwrap();
    near.bind(&name("far/x"), &stage.ior).unwrap();
    assert_eq!(other.resolve(&name("x")).unwrap(), stage.ior);
}

#[test]
fn the_service_converts_names_and_keeps_its_limits() {
    let (stage, root) = service();
    let (raw, context) = (Object::new(root.clone(), patient()), Context::new(root, patient()));
    let url = raw.call("to_url", |out| out.write(&(":host", "a b/c.d")), |it| it.read::<String>());
    assert_eq!(url.unwrap(), "corbaname::host#a%20b/c.d");
    context.bind(&name("x.y"), &stage.ior).unwrap();
    assert_eq!(
        raw.call("resolve_str", |out| out.write("x.y"), |it| it.read::<Ior>()).unwrap(),
        stage.ior
    );

    assert!(matches!(
        context.bind(&name(&"n".repeat(2000)), &stage.ior),
        Err(NamingError::InvalidName)
    ));
    let huge = Ior { type_id: "t".repeat(100_000), ..stage.ior.clone() };
    let Err(NamingError::Call(full)) = context.bind(&name("huge"), &huge) else {
        panic!("it was bound")
    };
    assert_eq!(full.kind(), Some(ExceptionKind::ImpLimit));
    let iterator = |_| -> Result<_, Error> {
        let (_, ior): (u32, Ior) = raw.call("list", |out| out.write(&0), |it| it.read())?;
        Ok(Object::new(ior, patient()))
    };
    let iterators: Vec<_> = (0..257).map(iterator).map(Result::unwrap).collect();
    assert!(!iterators[0].exists().unwrap() && iterators[1].exists().unwrap());
}

#[test]
fn a_reference_is_found_in_a_file_as_servers_and_mail_leave_it() {
    let (folder, (stage, _)) = (tempfile::tempdir().unwrap(), service());
    let (path, ior) = (folder.path().join("x.ior"), stage.ior.to_string());
    let (start, end) = ior.split_at(71);
    std::fs::write(&path, format!("\u{feff}Serving:\r\n\r\n{start}\r\n{end}\r\nPress Ctrl-C\r\n"))
        .unwrap();
    assert_eq!(resolve(&format!("file://{}", path.display()), &patient()).unwrap(), stage.ior);
    assert!(resolve("none.ior", &patient()).unwrap_err().is_bad_input());
}
