//! `probe::Echo` through generated code, which is in the file `$PROBE_STUBS`.
//!
//! `serve KEY_FILE...` prints an IOR for each of GIOP 1.0, 1.1 and 1.2, and then the arguments that
//! it gets. `call IOR` checks every operation in each version. `lanes` calls a server of its own at
//! several priorities, and `build IDL` acts as a build script.

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::Duration;

use probe::{Echo, EchoServant, EchoSkeleton, Mode, Node, Refused, Sample, Value};
use tactum_corba::api::{
    Any, Compiler, Completed, Error, ExceptionKind, Interface, Options, Server, ServerOptions,
    SystemError, WChar, WString, set_priority,
};

include!(env!("PROBE_STUBS"));

type Answer<T> = Result<T, SystemError>;

static LAST_PRIORITY: AtomicI32 = AtomicI32::new(-1);

struct Probe(AtomicI32, Echo);

fn told<T: std::fmt::Debug>(arguments: T) -> T {
    println!("{arguments:?}");
    arguments
}

impl EchoServant for Probe {
    fn gain(&self) -> Answer<i32> {
        Ok(self.0.load(SeqCst))
    }
    fn set_gain(&self, value: i32) -> Answer<()> {
        self.note(value)
    }
    fn copy(&self, v: &Sample) -> Answer<Sample> {
        Ok(told(v).clone())
    }
    fn choice(&self, v: &Value) -> Answer<Value> {
        Ok(told(v).clone())
    }
    fn mix(&self, a: u8, b: &mut f64) -> Answer<(i32, String)> {
        *b = 2.0 * told((a, *b)).1;
        Ok((a.into(), "out".into()))
    }
    fn reals(&self, v: &[f64], after: u8) -> Answer<Vec<f64>> {
        Ok(told((v, after)).0.into())
    }
    fn boxed(&self, v: &Any) -> Answer<Any> {
        v.get::<Sample>().map(|it| told(("any", it.ul)));
        v.get::<Node>().map(told);
        Ok(v.clone())
    }
    fn wide(&self, c: WChar, v: &WString) -> Answer<WString> {
        Ok(told((c, v)).1.clone())
    }
    fn text(&self, v: &str) -> Answer<String> {
        Ok(told(v).into())
    }
    fn bulk(&self, v: &[u8]) -> Answer<Vec<u8>> {
        Ok(v.into())
    }
    fn self_(&self) -> Answer<Echo> {
        Ok(self.1.clone())
    }
    fn note(&self, v: i32) -> Answer<()> {
        self.0.store(told(v), SeqCst);
        Ok(())
    }
    fn nothing(&self) -> Answer<()> {
        LAST_PRIORITY.store(set_priority(None).map_or(-1, i32::from), SeqCst);
        Ok(())
    }
    fn refuse(&self) -> Result<(), Error<Refused>> {
        Err(Refused { code: 42, why: "interlock".into() }.into())
    }
    fn fail(&self) -> Answer<()> {
        println!("end");
        Err(SystemError::new(ExceptionKind::NoResources, 7, Completed::Maybe))
    }
}

fn check(echo: &Echo, minor: u8) -> Answer<()> {
    echo.nothing()?;
    echo.set_gain(7)?;
    assert!(echo.as_object().exists()? && echo.self_()?.with_options(&patient()).gain()? == 7);
    #[rustfmt::skip]
    let sample = Sample {
        o: 1, d: 1.5, b: true, s: -2, c: 'c', ll: 0x0102_0304_0506_0708, f: 0.25,
        name: "axis".into(), m: Mode::Fault, g: [[1, 2, 3], [4, 5, 6]], ul: 0xdead_beef,
    };
    assert_eq!(echo.copy(&sample)?, sample);
    assert_eq!(echo.boxed(&Any::new(&sample)?)?.get(), Some(sample));
    for value in [Value::I(-1), Value::T(3, "hi".into()), Value::X(9, 2.5)] {
        // JacORB gives the default case a discriminator of its own choice.
        let same =
            |back| back == value || matches!((back, &value), (Value::X(_, 2.5), Value::X(..)));
        assert!(same(echo.choice(&value)?) && same(echo.boxed(&Any::new(&value)?)?.get().unwrap()));
    }
    let node = Node { id: 1, kids: vec![Node { id: 2, kids: Vec::new() }] };
    assert_eq!(echo.boxed(&Any::new(&node)?)?.get(), Some(node));
    assert_eq!(echo.boxed(&Any::default())?, Any::default());
    let mut b = 1.5;
    assert_eq!((echo.mix(5, &mut b)?, b), ((5, "out".into()), 3.0));
    let (reals, bytes) = (Vec::from_iter((0..1500).map(f64::from)), b"bytes".repeat(4000));
    assert!(echo.reals(&[], 9)?.is_empty() && echo.reals(&reals, 9)? == reals);
    assert!(echo.boxed(&Any::new(&reals)?)?.get() == Some(reals) && echo.bulk(&bytes)? == bytes);
    // In GIOP 1.0, JacORB reads UTF-8 where the standard has Latin-1.
    let text = if minor == 0 { "x" } else { "café" }.repeat(10_000);
    assert!(echo.text(&text)? == text);
    let wide = || echo.wide(WChar('€'), &WString("A€".into()));
    match minor {
        0 => assert_eq!(wide().unwrap_err().kind(), ExceptionKind::Marshal),
        // omniORB has no wide characters in this version, and says so.
        1 if wide().is_err_and(|it| it.minor() == 0x4f4d_0017) => {}
        _ => assert_eq!(wide()?.0, "A€"),
    }
    echo.note(3)?;
    assert!((0..100_000).any(|_| echo.gain().unwrap() == 3));
    let Err(Error::User(refused)) = echo.refuse() else { panic!("it was not refused") };
    assert_eq!(refused, Refused { code: 42, why: "interlock".into() });
    let failure = echo.fail().unwrap_err();
    assert_eq!(failure.kind(), ExceptionKind::NoResources);
    assert_eq!((failure.minor(), failure.completed()), (7, Completed::Maybe));
    Ok(())
}

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn patient() -> Options {
    Options::new().shared_memory(false).timeout(Duration::from_secs(60))
}

fn start(
    options: &ServerOptions,
    key_files: &[String],
) -> Result<(Server, Echo), Box<dyn std::error::Error>> {
    let mut server = Server::listen(options)?;
    let itself: Echo = server.adapter().reference("Echo");
    for key in key_files.iter().map(std::fs::read).chain([Ok(b"Echo".into())]) {
        server.adapter().activate(key?, EchoSkeleton(Probe(0.into(), itself.clone())));
    }
    server.start()?;
    println!("{itself}");
    Ok((server, itself))
}

fn serve(key_files: &[String]) -> Outcome {
    let servers = [0, 1, 2].map(|minor| start(&ServerOptions::new().giop(minor), key_files));
    let _servers = servers.into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(std::io::stdin().read_line(&mut String::new()).map(drop)?)
}

fn lanes() -> Outcome {
    let (_server, echo) = start(&ServerOptions::new().lane(10_000, 1).lane(20_000, 1), &[])?;
    for (asked, lane) in [(None, 10_000), (Some(20_000), 20_000), (Some(10_000), 10_000)] {
        set_priority(asked);
        echo.with_options(&patient()).nothing()?;
        assert_eq!(LAST_PRIORITY.load(SeqCst), lane);
    }
    let between = echo.with_options(&patient().priority(15_000)).nothing();
    assert_eq!(between.unwrap_err().kind(), ExceptionKind::Transient);
    Ok(())
}

fn main() -> Outcome {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match &*arguments[0] {
        "serve" => serve(&arguments[1..]),
        "lanes" => lanes(),
        "build" => {
            Ok(Compiler::new().file(&arguments[1]).define("TYPE", "long").compile("made.rs")?)
        }
        _ => (0..3).try_for_each(|minor| {
            let echo = Echo::from_reference(&arguments[1], &patient().giop(minor))?;
            Ok(check(&echo, minor).map_err(|error| format!("in GIOP 1.{minor}: {error}"))?)
        }),
    }
}
