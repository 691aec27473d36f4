//! The `tactum` command with a block and a pacing device of its own.
//!
//!     cargo run --example control -- run examples/control/own/ticker.yaml --duration 2s

use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::process::ExitCode;

use tactum::control::{
    self, Block, BlockType, CountingAllocator, Cycle, Device, DevicePlan, DeviceType, Input,
    Opening, Output, Parameter, Port, Problem, ScalarType, Schema, Shape, Signals, Wakeup,
};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn main() -> ExitCode {
    control::main(control::registry().add_block(dead_band()).add_device(ticker()))
}

fn dead_band() -> BlockType {
    let schema = Schema::new("dead-band", "Takes a band around zero out of a signal.")
        .input(Port::new("input", "The signal.").arrays())
        .parameter(Parameter::number("width", "The width of the band.").positive().tunable())
        .output("", "How far the input is outside the band.");
    BlockType::new(
        schema,
        |parameters| Ok(parameters.number("width") / 2.0),
        |setup, _| {
            let input = setup.input("input");
            Ok(DeadBand { input, output: setup.output("", Shape::numbers(input.len())) })
        },
    )
}

struct DeadBand {
    input: Input,
    output: Output,
}

impl Block for DeadBand {
    /// Half the width.
    type Tuning = f64;

    fn step(&mut self, half: &f64, _: &Cycle, signals: &mut Signals) {
        // An invalid element arrives as NaN, and so leaves as invalid.
        signals.map(self.input, self.output, |_, x| x - x.clamp(-half, *half));
    }
}

fn ticker() -> DeviceType {
    let schema = Schema::new("ticker", "Counts bytes from a socket, and begins a cycle for each.")
        .output("", "The bytes so far.");
    DeviceType::new(schema, |setup| {
        setup.can_pace();
        Ok(TickerPlan { count: setup.output("", Shape::scalar(ScalarType::U32)) })
    })
}

/// All that `tactum check` gets to see.
struct TickerPlan {
    count: Output,
}

struct Ticker {
    socket: UnixStream,
    count: Output,
    ticks: u32,
}

impl DevicePlan for TickerPlan {
    fn open(&self, opening: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        let failed = |error| Problem::new(format!("no socket: {error}"), "raise `ulimit -n`");
        let (socket, mut hardware) = UnixStream::pair().map_err(failed)?;
        socket.set_nonblocking(true).map_err(failed)?;
        // This thread stands in for an interrupt.
        let period = opening.period.into();
        std::thread::spawn(move || {
            while hardware.write_all(&[0]).is_ok() {
                std::thread::sleep(period);
            }
        });
        Ok(Box::new(Ticker { socket, count: self.count, ticks: 0 }))
    }
}

impl Device for Ticker {
    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        vec![self.socket.as_fd()]
    }

    fn wake(&mut self, wakeup: &mut Wakeup) {
        if let Ok(ticks @ 1..) = self.socket.read(&mut [0; 256]) {
            self.ticks += ticks as u32;
            wakeup.begin_cycle(wakeup.now(), ticks as u64 - 1);
        }
    }

    fn read(&mut self, _: &Cycle, signals: &mut Signals) {
        signals.set(self.count, self.ticks.into());
    }
}
