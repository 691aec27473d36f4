//! `probe::Echo` through generated code, which is in the file `$PROBE_STUBS`.
//!
//! `serve KEY_FILE...` prints an IOR for each of GIOP 1.0, 1.1 and 1.2, and then the arguments that
//! it gets. `call IOR` checks every operation in each version.

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::Duration;

use probe::{Echo, EchoServant, EchoSkeleton, Mode, Node, Refused, Sample, Value};
use tactum_corba::api::{
    Any, Completed, Error, ExceptionKind, Interface, Options, Server, ServerOptions, SystemError,
    WChar, WString,
};

include!(env!("PROBE_STUBS"));

type Answer<T> = Result<T, SystemError>;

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
    assert!(echo.as_object().exists()? && echo.self_()?.gain()? == 7);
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

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let mut servers = Vec::new();
    for minor in 0..3 {
        if arguments[0] == "call" {
            let options = Options::new().giop(minor).shared_memory(false);
            let options = options.timeout(Duration::from_secs(60));
            let checked = check(&Echo::from_reference(&arguments[1], &options)?, minor);
            checked.map_err(|error| format!("in GIOP 1.{minor}: {error}"))?;
            continue;
        }
        let mut server = Server::listen(&ServerOptions::new().giop(minor))?;
        let itself: Echo = server.adapter().reference("Echo");
        for key in arguments[1..].iter().map(std::fs::read).chain([Ok(b"Echo".into())]) {
            server.adapter().activate(key?, EchoSkeleton(Probe(0.into(), itself.clone())));
        }
        server.start()?;
        println!("{itself}");
        servers.push(server);
    }
    std::io::stdin().read_line(&mut String::new())?;
    Ok(())
}
