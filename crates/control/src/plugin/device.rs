use std::os::fd::BorrowedFd;
use std::sync::Arc;

use tactum_core::Instant;
use tactum_sys::plugin::{Function, Instance};

use super::{Foreign, SIMULATED, deliver, fetch, open, run, shape};
use crate::{
    Cycle, Device, DevicePlan, DeviceType, Input, Opening, Output, Parameters, Problem, Safe,
    Setup, Signals, Wakeup,
};

pub fn device_type(foreign: Arc<Foreign>) -> DeviceType {
    DeviceType::new(foreign.schema(), move |setup| describe(&foreign, setup))
}

struct Plan {
    foreign: Arc<Foreign>,
    parameters: Parameters,
    driven: Box<[Input]>,
    outputs: Box<[Output]>,
}

struct ForeignDevice {
    instance: Instance,
    driven: Box<[Input]>,
    outputs: Box<[Output]>,
    /// What `wake` failed with, until a cycle can report it.
    failure: Option<i32>,
}

fn describe(foreign: &Arc<Foreign>, setup: &mut Setup<'_>) -> Result<Plan, Problem> {
    foreign.check(setup.parameters())?;
    if foreign.is(SIMULATED) {
        setup.simulated();
    }
    if foreign.kind.has(Function::Wake) {
        setup.can_pace();
    }
    let outputs = foreign.declare_outputs(setup)?;
    let mut driven = Vec::new();
    for input in foreign.kind.inputs() {
        for wire in setup.wires(&input.name) {
            driven.push(setup.drive(&input.name, &wire, shape(input), Safe::Value(input.safe)));
        }
    }
    let parameters = setup.parameters().clone();
    Ok(Plan { foreign: foreign.clone(), parameters, driven: driven.into(), outputs })
}

impl DevicePlan for Plan {
    fn open(&self, opening: &Opening, safe: &Signals) -> Result<Box<dyn Device>, Problem> {
        let mut instance = self.foreign.instance(&self.parameters);
        instance.call.paces = opening.paces.into();
        fetch(self.driven.iter().copied(), safe, instance.inputs());
        open(&mut instance)?;
        let (driven, outputs) = (self.driven.clone(), self.outputs.clone());
        Ok(Box::new(ForeignDevice { instance, driven, outputs, failure: None }))
    }
}

impl Device for ForeignDevice {
    fn read(&mut self, cycle: &Cycle, signals: &mut Signals) {
        let done = run(&mut self.instance, Function::Read, cycle);
        deliver(done.then(|| self.instance.outputs()), &self.outputs, signals);
        if let Some(code) = self.failure.take() {
            cycle.fault_with_code("its library reports a failure while waiting", code.into());
        }
    }

    fn write(&mut self, cycle: &Cycle, signals: &Signals) {
        fetch(self.driven.iter().copied(), signals, self.instance.inputs());
        run(&mut self.instance, Function::Write, cycle);
    }

    fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.instance.descriptor().into_iter().collect()
    }

    fn wake(&mut self, wakeup: &mut Wakeup) {
        let (call, Instant(now)) = (&mut self.instance.call, wakeup.now());
        (call.now_ns, call.timestamp_ns, call.wake_at_ns, call.lost) = (now, now, 0, 0);
        let answer = self.instance.run(Function::Wake);
        let call = &self.instance.call;
        if answer < 0 {
            self.failure = Some(answer);
        }
        if answer != 0 {
            wakeup.begin_cycle(Instant(call.timestamp_ns), call.lost.into());
        }
        if call.wake_at_ns != 0 {
            wakeup.wake_at(Instant(call.wake_at_ns));
        }
    }
}
