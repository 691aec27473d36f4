//! An output that the kernel offers as a file holding a number.

use std::fs::File;
use std::io::{Cursor, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::{
    Cycle, Device, DevicePlan, DeviceType, Input, Opening, Parameter, Port, Problem, Safe,
    ScalarType, Schema, Shape, Signals, Value,
};

pub fn device_type() -> DeviceType {
    let schema = Schema::new(
        "sysfs",
        "Writes a whole number to a file, such as a PWM's `duty_cycle`.",
    )
    .details(
        "It writes only when the number changes. The write takes as long as the driver does, \
             which shows in `execution`; a failed one is a fault.",
    )
    .input(Port::new("input", "The number. Give a fraction as `{ from: SIGNAL, scale: FACTOR }`."))
    .parameter(Parameter::path("path", "The file, which must exist."))
    .output("", "What was written.")
    .example("fan: { type: sysfs, path: /sys/class/hwmon/hwmon0/pwm1, input: 128, safe: 255 }");
    DeviceType::new(schema, |setup| {
        let wire = &setup.wires("input")[0];
        let number = setup.drive("", wire, Shape::scalar(ScalarType::I64), Safe::Value(0.0));
        Ok(Plan { path: setup.parameters().path("path"), number })
    })
}

struct Plan {
    path: PathBuf,
    number: Input,
}

struct Attribute {
    file: File,
    number: Input,
    written: Option<Value>,
}

impl DevicePlan for Plan {
    fn open(&self, _: &Opening, _: &Signals) -> Result<Box<dyn Device>, Problem> {
        let file = File::options().write(true).open(&self.path).map_err(|error| {
            let cause = format!("cannot open {} for writing: {error}", self.path.display());
            Problem::new(cause, "check the path, and give this user permission to write there")
        })?;
        Ok(Box::new(Attribute { file, number: self.number, written: None }))
    }
}

impl Device for Attribute {
    fn write(&mut self, cycle: &Cycle, signals: &Signals) {
        let is_news = |value: &Value| self.written != Some(*value);
        let Some(value) = signals.value(self.number).filter(is_news) else { return };
        let mut line = Cursor::new([0; 24]);
        let written = writeln!(line, "{value}")
            .and_then(|()| self.file.write_all_at(&line.get_ref()[..line.position() as usize], 0));
        self.written = written.is_ok().then_some(value);
        if let Err(error) = written {
            cycle.fault_with_code(
                "the write failed, with errno",
                error.raw_os_error().unwrap_or(0).into(),
            );
        }
    }
}
