//! The devices of the guest, used as a control loop uses them, and watched from the kernel's side.

use std::fs::{self, File};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use tactum_core::Nanos;
use tactum_io::{Devices, DigitalOutput, Error, ErrorKind, Event, Failsafe, Interrupts, Name};
use tactum_sys::allocator::{CountingAllocator, allocations_in};
use tactum_sys::clock::Clock;
use tactum_testkit::eventually;

use crate::support::run;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

pub const STIMULUS: usize = 0;
pub const RESPONSE: usize = 2;
pub const SPARE: usize = 3;
const CONVERTER: &str = "/sys/bus/iio/devices/iio:device0";

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap().trim_end_matches(['\n', '\0']).into()
}

fn parameter(name: &str, index: usize) -> i64 {
    let values = read(&format!("/sys/module/testboard/parameters/{name}"));
    values.split(',').nth(index).unwrap().parse().unwrap()
}

pub fn level(line: usize) -> i64 {
    parameter("levels", line)
}

pub fn rises(line: usize) -> i64 {
    parameter("rises", line)
}

pub fn dac() -> i64 {
    parameter("dac", 0)
}

fn port_register(address: u64) -> u8 {
    let mut byte = [0];
    File::open("/dev/port").unwrap().read_exact_at(&mut byte, address).unwrap();
    byte[0]
}

pub fn data_pins() -> u8 {
    port_register(0x378)
}

fn named(text: &str) -> Name {
    text.parse().unwrap()
}

pub fn output(name: &str, safe: bool) -> Box<dyn DigitalOutput> {
    Devices::live().output(&named(name), safe).unwrap()
}

fn interrupts(name: &str) -> Result<Box<dyn Interrupts>, Error> {
    Devices::live().interrupts(&named(name))
}

#[track_caller]
fn refused<T>(opened: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = opened.err().expect("it was opened");
    assert!(error.kind == kind && error.to_string().contains(words), "{error:?}");
}

fn await_readable(descriptor: BorrowedFd) {
    let ready = tactum_sys::process::readable([descriptor], Duration::from_secs(30));
    assert_eq!(ready.unwrap(), [true]);
}

#[track_caller]
fn without_allocating<T>(work: impl FnOnce() -> std::io::Result<T>) -> T {
    let mut outcome = None;
    assert_eq!(allocations_in(|| outcome = Some(work())), Some(0));
    outcome.unwrap().unwrap()
}

/// As a supervisor would get it.
fn handed_over(failsafe: std::io::Result<Option<Failsafe>>) -> Failsafe {
    let (ours, theirs) = UnixStream::pair().unwrap();
    failsafe.unwrap().unwrap().send(&ours).unwrap();
    Failsafe::receive(&theirs).unwrap().unwrap()
}

/// Makes more interrupts than the device queues, and returns those that are left of them. It tries
/// again if a stall has merged them before the kernel could count them.
fn overflow(source: &mut dyn Interrupts, count: u64, mut raise: impl FnMut()) -> Vec<Event> {
    let mut left = Vec::new();
    eventually("events are reported as lost", || {
        for _ in 0..count {
            raise();
            std::thread::sleep(Duration::from_millis(2));
        }
        left = std::iter::from_fn(|| source.next().unwrap()).collect();
        left.first().is_some_and(|first| first.lost > 0)
    });
    // Some of the attempt before may still have been on their way.
    assert!(left.iter().map(|event| 1 + event.lost).sum::<u64>() <= count + 3, "{left:?}");
    left
}

pub fn check_the_library() {
    lines_follow_their_wire();
    edges_are_stamped_and_lost_ones_counted();
    an_input_has_its_bias_and_its_debounce();
    missed_interrupts_of_uio_are_counted();
    the_parallel_port_has_the_pins_of_its_connector();
    a_pci_card_interrupts();
    the_converter_reads_what_it_writes();
    scans_that_overflow_are_counted();
}

fn lines_follow_their_wire() {
    let mut input = Devices::live().input(&named("SENSE+active-low")).unwrap();
    let mut pin = output("gpiochip0:0", true);
    assert!(!without_allocating(|| input.is_active()));
    without_allocating(|| pin.set(false));
    assert!(input.is_active().unwrap());
    handed_over(pin.failsafe()).apply().unwrap();
    assert_eq!(level(STIMULUS), 1);
    pin.set(false).unwrap();
    drop(pin);
    assert_eq!(level(STIMULUS), 1);

    refused(interrupts("RESERVED"), ErrorKind::Busy, "`watchdog`");
    refused(interrupts("SENSE"), ErrorKind::Busy, "names it twice");
    refused(interrupts("SPARE"), ErrorKind::Unable, "cannot interrupt");
    refused(interrupts("gpiochip0:5"), ErrorKind::Absent, "from 0 to 4");
}

fn edges_are_stamped_and_lost_ones_counted() {
    let (mut pin, mut edges) = (output("STIMULUS", false), interrupts("SENSE+both").unwrap());
    for active in [true, false] {
        let before = Clock::Monotonic.now();
        pin.set(active).unwrap();
        await_readable(edges.descriptor());
        let edge = without_allocating(|| edges.next()).unwrap();
        assert_eq!((edge.active, edge.lost), (active, 0));
        assert!((before..Clock::Monotonic.now()).contains(&edge.at.unwrap()));
    }
    let mut active = false;
    let queued = overflow(edges.as_mut(), 100, || {
        active = !active;
        pin.set(active).unwrap();
    });
    assert!(queued.len() >= 64 && queued[1..].iter().all(|edge| edge.lost == 0), "{queued:?}");
}

fn an_input_has_its_bias_and_its_debounce() {
    for (name, high) in [("SPARE+pull-up", true), ("SPARE+pull-down", false)] {
        assert_eq!(Devices::live().input(&named(name)).unwrap().is_active().unwrap(), high);
    }
    let mut pin = output("STIMULUS", false);
    let mut edges = interrupts("SENSE+debounce=200ms").unwrap();
    let before = Clock::Monotonic.now();
    [true, false, true].into_iter().for_each(|active| pin.set(active).unwrap());
    await_readable(edges.descriptor());
    let edge = edges.next().unwrap().unwrap();
    // The kernel counts the time in ticks.
    assert!(edge.active && edge.at.unwrap() - before > Nanos::from_millis(100), "{edge:?}");
}

fn missed_interrupts_of_uio_are_counted() {
    let (mut pin, mut source) = (output("SPARE", false), interrupts("uio:testboard").unwrap());
    for lost in [0, 4, 0] {
        let rearms = parameter("rearms", 0);
        (0..=lost).for_each(|_| pin.set(true).and_then(|()| pin.set(false)).unwrap());
        assert_eq!(source.next().unwrap(), Some(Event { at: None, active: true, lost }));
        assert_eq!((source.next().unwrap(), parameter("rearms", 0)), (None, rearms + 1));
    }
}

fn the_parallel_port_has_the_pins_of_its_connector() {
    let others = data_pins() & !0x81;
    let (mut second, mut ninth) =
        (output("parport0:2", false), output("parport0:9+active-low", false));
    without_allocating(|| second.set(true));
    assert_eq!(data_pins(), others | 0x81);
    ninth.set(true).unwrap();
    handed_over(second.failsafe()).apply().unwrap();
    assert_eq!(data_pins(), others);

    // QEMU interrupts when pin 1 rises, as a wire to pin 10 would. The port inverts pin 1.
    let (mut strobe, mut source) =
        (output("parport0:1", false), interrupts("parport0:10").unwrap());
    assert_eq!(port_register(0x37a) & 1, 1);
    while source.next().unwrap().is_some() {}
    let mut busy = Devices::live().input(&named("parport0:11")).unwrap();
    overflow(source.as_mut(), 3, || {
        busy.is_active().unwrap();
        strobe.set(true).and_then(|()| strobe.set(false)).unwrap();
    });
    drop((second, ninth, strobe, source, busy));

    run(Command::new("modprobe").arg("lp")).expect_status(0);
    refused(interrupts("parport0:10"), ErrorKind::Busy, "modprobe -r lp");
    run(Command::new("rmmod").arg("lp")).expect_status(0);
}

fn a_pci_card_interrupts() {
    refused(interrupts("uio0"), ErrorKind::Unable, "+ack=");
    refused(interrupts("uio0+ack=0x10000000"), ErrorKind::Absent, "no register there");
    let mut source = interrupts("uio:uio_pci_generic+ack=0x64:1").unwrap();
    refused(interrupts("uio0+ack=none"), ErrorKind::Busy, "held by");
    let (mut raise, mut raised) =
        (output("uio0:0x60", false), Devices::live().input(&named("uio0:0x24+mask=1")).unwrap());
    for _ in 0..3 {
        without_allocating(|| raise.set(true));
        await_readable(source.descriptor());
        assert_eq!(
            without_allocating(|| source.next()),
            Some(Event { at: None, active: true, lost: 0 })
        );
        assert!(raised.is_active().unwrap());
        without_allocating(|| source.rearm());
        assert!(!raised.is_active().unwrap());
    }
    // The card returns the complement of this register.
    let mut pin = output("uio0:0x4", false);
    let mut complement = Devices::live().input(&named("uio0:0x4+mask=1")).unwrap();
    pin.set(true).unwrap();
    assert!(!complement.is_active().unwrap());
    handed_over(pin.failsafe()).apply().unwrap();
    assert!(complement.is_active().unwrap());
}

fn the_converter_reads_what_it_writes() {
    let (devices, channel) = (Devices::live(), named("iio:testboard:voltage0"));
    let mut dac = devices.analog_output(&channel, 0.5).unwrap();
    assert_eq!((parameter("dac", 0), dac.unit()), (200, "V"));
    refused(devices.analog_output(&channel, 0.0), ErrorKind::Busy, "held by");
    refused(devices.analog_input(&[channel]), ErrorKind::Unable, "testboard-timer");
    without_allocating(|| dac.set(99.0));
    assert!(dac.set(f64::NAN).is_err());
    assert_eq!(parameter("dac", 0), 2000);
    dac.set(-1.25).unwrap();

    let mut volts = [0.0];
    let mut direct = devices.analog_input(&[named("iio:device0:voltage0+direct")]).unwrap();
    without_allocating(|| direct.next(&mut volts)).unwrap();
    assert!((volts[0] + 1.25).abs() < 1e-9, "{volts:?}");

    let names = ["iio:testboard:count1+trigger=testboard-timer+rate=50", "iio:testboard:voltage0"];
    let before = Clock::Monotonic.now();
    let mut adc = devices.analog_input(&names.map(named)).unwrap();
    assert_eq!((adc.period(), adc.unit(1)), (Some(Nanos::from_millis(20)), "V"));
    refused(devices.analog_input(&names.map(named)), ErrorKind::Busy, "held by");
    await_readable(adc.descriptor().unwrap());
    let mut values = [0.0; 2];
    let scan = without_allocating(|| adc.next(&mut values)).unwrap();
    assert!(values[0] >= 1.0 && (values[1] + 1.25).abs() < 1e-9, "{values:?}");
    assert!((before..Clock::Monotonic.now()).contains(&scan.at.unwrap()));

    handed_over(dac.failsafe()).apply().unwrap();
    assert_eq!(parameter("dac", 0), 200);
    dac.set(2.0).unwrap();
    drop((dac, adc));
    assert_eq!(parameter("dac", 0), 200);
    let attributes = [
        "buffer/enable",
        "trigger/current_trigger",
        "current_timestamp_clock",
        "../trigger0/sampling_frequency",
    ];
    assert_eq!(
        attributes.map(|name| read(&format!("{CONVERTER}/{name}"))),
        ["0", "", "realtime", "100"]
    );
}

fn scans_that_overflow_are_counted() {
    let name = named("iio:testboard:count1+trigger=testboard-timer");
    let mut adc = Devices::live().analog_input(&[name]).unwrap();
    eventually("the buffer is full", || {
        read(&format!("{CONVERTER}/buffer/data_available")) == "64"
    });
    std::thread::sleep(Duration::from_millis(300));
    let (mut previous, mut largest) = (None, (0, 0));
    for _ in 0..66 {
        let mut count = [0.0];
        await_readable(adc.descriptor().unwrap());
        let scan = adc.next(&mut count).unwrap().unwrap();
        let gap = previous.replace(count[0]).map_or(0, |previous| (count[0] - previous) as u64 - 1);
        largest = largest.max((gap, scan.lost));
    }
    // The board's own count is the truth. A late timestamp can put the estimate off a little.
    assert!(largest.0 >= 20 && largest.1 >= largest.0 / 2, "{largest:?}");
}
