//! Generated stubs against generated skeletons.

use std::fmt::Debug;
use std::sync::Mutex;
use std::time::Duration;

use lab::mover::{MoveError, TooFar};
use lab::{Colour, Level, Mover, Pose, Reading, Robot, Tree};
use tactum_corba::api::{
    Any, Error, ExceptionKind, HeapArray, Interface, Object, Options, Server, ServerOptions,
    SystemError, TypeCode, WString,
};
use tactum_corba::cdr::{Decode, Encode, Encoder, Encoding};
use tactum_corba::idl::Type;
use tactum_corba::typecode::Typed;
use tactum_sys::allocator::allocations_in;

include!("mapping.rs");

pub struct Arm(Mover);

impl lab::NamedServant for Arm {
    fn name(&self) -> Result<String, SystemError> {
        Ok(lab::GREETING.into())
    }
}

impl lab::MoverServant for Arm {
    fn move_(
        &self,
        to: &Pose,
        why: &str,
        raw: &[u8],
        count: &mut i32,
    ) -> Result<Pose, Error<MoveError>> {
        *count += raw.len() as i32;
        match why {
            "far" => Err(TooFar { by: to.at[0] }.into()),
            "busy" => Err(lab::Busy {}.into()),
            "no" => Err(SystemError::from(ExceptionKind::NoPermission).into()),
            _ => Ok(*to),
        }
    }
}

impl lab::KeeperServant for Arm {
    fn keep(&self, _: &[String]) -> Result<Mover, SystemError> {
        Ok(self.0.clone())
    }
}

impl lab::RobotServant for Arm {}

pub fn patient() -> Options {
    Options::new().timeout(Duration::from_secs(30))
}

pub fn robot() -> (Server, Robot) {
    let mut server = Server::listen(&ServerOptions::new()).unwrap();
    let arm = Arm(server.adapter().reference("Arm"));
    let robot = server.adapter().activate("Arm", lab::RobotSkeleton(arm));
    server.start().unwrap();
    (server, robot.with_options(&patient()))
}

const POSE: Pose = Pose { at: [0.5; lab::SIDE as usize], type_: lab::USUAL };

#[test]
fn inherited_operations_parameters_and_exceptions_work() {
    let ((server, robot), mut count) = (robot(), 1);
    assert_eq!(robot.name().unwrap(), "café\n");
    assert_eq!((robot.move_(&POSE, "", &[0; 4], &mut count).unwrap(), count), (POSE, 5));
    let mover = robot.keep(&["a".into()]).unwrap().with_options(&patient());
    let mut fail = |why| mover.move_(&POSE, why, &[0], &mut count).unwrap_err();
    assert!(matches!(fail("far"), Error::User(MoveError::TooFar(TooFar { by: 0.5 }))));
    assert!(matches!(fail("busy"), Error::User(MoveError::Busy(_))));
    assert!(matches!(fail("no"), Error::System(it) if it.kind() == ExceptionKind::NoPermission));
    assert_eq!((count, Mover::from(robot.clone())), (5, mover.clone()));
    assert!(mover.as_object().narrow::<lab::Keeper>().unwrap().is_some());
    assert!(Object::default().narrow::<lab::Keeper>().unwrap().is_none());

    let named = server.adapter().activate("Named", lab::NamedSkeleton(Arm(Mover::default())));
    let wrong = Mover::from_reference(&named.to_string(), &patient()).unwrap_err();
    assert!(wrong.to_string().contains("no IDL:example.org/Lab/Mover:1.0"), "{wrong}");
    server.adapter().deactivate("Arm");
    assert_eq!(robot.name().unwrap_err().kind(), ExceptionKind::ObjectNotExist);
}

#[test]
fn bounds_hold_at_both_ends() {
    let (_server, robot) = robot();
    let raw = tactum_corba::naming::resolve(&robot.to_string(), &Default::default()).unwrap();
    let raw = tactum_corba::client::Object::new(raw, crate::stage::patient());
    for tags in [vec!["four".to_owned()], vec![String::new(); 3]] {
        assert!(robot.keep(&tags).unwrap_err().to_string().contains("cannot be sent"));
        let sent = raw.call("keep", |out| out.write(&tags), |_| Ok(()));
        assert_eq!(sent.unwrap_err().kind(), Some(ExceptionKind::Marshal));
    }
    assert!(robot.keep(&["äöü".into(), String::new()]).is_ok());
    assert!(Any::new(&Reading::Interface(WString("abc".into()))).is_err());
    assert!(Any::new(&Reading::Other(Colour::Red)).is_err());
    assert!(
        Any::new(&Level::Raw(3, Any::default())).is_err()
            && Any::new(&Level::Other(1, 'x')).is_err()
    );
}

fn survives<T: Typed + Encode + for<'a> Decode<'a> + PartialEq + Debug>(name: &str, value: T) {
    let mut bytes = Vec::new();
    Encoder::new(&mut bytes, Encoding::NATIVE).write(&Any::new(&value).unwrap()).unwrap();
    let back: Any = tactum_corba::cdr::Decoder::new(&bytes, Encoding::NATIVE).read().unwrap();
    assert_eq!(back.get(), Some(value));
    let mut specification = super::read(super::own_file("mapping.idl"));
    let of: Type = specification.parse_type(name).unwrap();
    let encoded = |it: TypeCode| Encoder::encapsulate(|out| out.write(&it)).unwrap();
    assert_eq!(encoded(specification.type_code(&of)), encoded(TypeCode::of::<T>()), "{name}");
}

#[test]
fn values_pass_through_an_any_under_the_type_code_that_the_idl_gives() {
    let picture = HeapArray::from_fn(|index| index as u8);
    survives("Lab::Tree", Tree { tags: vec!["a".into()], twigs: vec![Tree::default()], picture });
    survives("Lab::Reading", Reading::Interface(WString("€".into())));
    survives("Lab::Reading", Reading::Other(Colour::DarkGreen));
    survives("Lab::Level", Level::Pose(POSE));
    survives("Lab::Level", Level::Raw(2, Any::new("text").unwrap()));
    survives("Lab::Level", Level::Other(7, 'é'));
    survives("Lab::Mover", Mover::default());
}

#[test]
fn borrowed_and_fixed_size_arguments_allocate_at_neither_end() {
    use tactum_corba::api::stub::{Answered, Skeleton, Upcall};

    /// Counts from the reading of the arguments to the writing of the reply.
    struct Counted(lab::MoverSkeleton<Arm>);
    static AT_THE_SERVER: Mutex<Vec<Option<u64>>> = Mutex::new(Vec::new());
    impl Skeleton for Counted {
        type Interface = Mover;
        const BASES: &'static [&'static str] = &[];

        fn dispatch(&self, call: &mut Upcall<'_, '_>) -> Answered {
            let counted = allocations_in(|| self.0.dispatch(call).unwrap());
            AT_THE_SERVER.lock().unwrap().push(counted);
            Ok(())
        }
    }

    let ((server, _), text) = (robot(), "é".repeat(512));
    let mover =
        server.adapter().activate("Counted", Counted(lab::MoverSkeleton(Arm(Mover::default()))));
    for shared in [false, true] {
        let mover = mover.with_options(&patient().shared_memory(shared));
        mover.as_object().exists().unwrap();
        let call = || assert_eq!(mover.move_(&POSE, &text, &[1; 1024], &mut 0).unwrap(), POSE);
        assert_eq!(allocations_in(|| (0..100).for_each(|_| call())), Some(0));
    }
    assert_eq!(*AT_THE_SERVER.lock().unwrap(), [Some(0); 200]);
    // The counter does count.
    assert_eq!(
        allocations_in(|| drop(server.adapter().reference::<Mover>("x"))).map(|it| it > 0),
        Some(true)
    );
}
