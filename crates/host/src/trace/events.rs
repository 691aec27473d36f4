//! The trace events that say who has a CPU.

use std::io;

use tactum_core::Nanos;

use super::format::{Field, Format, missing};
use super::tasks::{Name, Task};

pub(super) const WAKING: &str = "sched/sched_waking";
pub(super) const ESSENTIAL: [&str; 5] = [
    "sched/sched_switch",
    "irq/irq_handler_entry",
    "irq/irq_handler_exit",
    "irq/softirq_entry",
    "irq/softirq_exit",
];
pub(super) const HELPFUL: [&str; 3] =
    ["power/cpu_idle", "exceptions/page_fault_user", "nmi/nmi_handler"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Switch {
        from: Task,
        leaves: Leaves,
        to: Task,
    },
    Waking(Task),
    /// The same, done by the CPU with this number.
    WakingFrom(usize, Task),
    IrqEntry(Irq),
    IrqExit,
    SoftirqEntry(u8),
    SoftirqExit,
    /// The CPU enters the idle state with this number.
    Idle(u8),
    PageFault,
    /// A non-maskable interrupt of this length has ended.
    Nmi(Nanos),
    Loss,
}

/// Why a task left the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Leaves {
    Preempted,
    Asleep,
    /// Waiting inside the kernel, for a page or a lock.
    Blocked,
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Irq {
    /// `None` for the processor's own interrupts, such as its timer.
    pub number: Option<i32>,
    pub name: Name,
}

#[derive(Clone, Copy)]
enum Layout {
    Switch { from: TaskFields, state: Field, to: TaskFields },
    Waking(TaskFields),
    IrqEntry { number: Field, name: Field },
    SoftirqEntry(Field),
    Idle(Field),
    Nmi(Field),
    Fixed(Event),
}

#[derive(Clone, Copy)]
struct TaskFields([Field; 3]);

impl TaskFields {
    fn find(format: &Format, prefix: &str) -> io::Result<Self> {
        let field = |name| format.field(&format!("{prefix}{name}"));
        Ok(Self([field("pid")?, field("comm")?, field("prio")?]))
    }

    fn read(&self, record: &[u8]) -> Option<Task> {
        let [id, name, rank] = self.0;
        let name = Name::new(name.text(record)?);
        Some(Task { id: id.number(record)? as i32, name, rank: rank.number(record)? as i32 })
    }
}

/// Turns records into events, by the formats that this kernel published.
#[derive(Clone, Default)]
pub(super) struct Decoder {
    layouts: Vec<(u16, Layout)>,
}

impl Decoder {
    pub fn learn(&mut self, format: &str) -> io::Result<()> {
        let format = Format(format);
        let layout = match format.heading("name")? {
            "sched_switch" => Layout::Switch {
                from: TaskFields::find(&format, "prev_")?,
                state: format.field("prev_state")?,
                to: TaskFields::find(&format, "next_")?,
            },
            "sched_waking" => Layout::Waking(TaskFields::find(&format, "")?),
            "irq_handler_entry" => {
                Layout::IrqEntry { number: format.field("irq")?, name: format.field("name")? }
            }
            "softirq_entry" => Layout::SoftirqEntry(format.field("vec")?),
            "softirq_exit" => Layout::Fixed(Event::SoftirqExit),
            "cpu_idle" => Layout::Idle(format.field("state")?),
            "page_fault_user" => Layout::Fixed(Event::PageFault),
            "nmi_handler" => Layout::Nmi(format.field("delta_ns")?),
            name if name.ends_with("_exit") => Layout::Fixed(Event::IrqExit),
            name => {
                let vector = name.strip_suffix("_entry").ok_or_else(|| missing("name"))?;
                let name = Name::new(vector.replace('_', " ").as_bytes());
                Layout::Fixed(Event::IrqEntry(Irq { number: None, name }))
            }
        };
        let id = format.heading("ID")?.parse().map_err(|_| missing("ID"))?;
        self.layouts.push((id, layout));
        Ok(())
    }

    /// `None` for a record that tells us nothing.
    pub fn decode(&self, record: &[u8]) -> Option<Event> {
        let id = u16::from_ne_bytes(*record.first_chunk()?);
        Some(match &self.layouts.iter().find(|(known, _)| *known == id)?.1 {
            Layout::Switch { from, state, to } => {
                let leaves = match state.number(record)? & 0xff {
                    0 => Leaves::Preempted,
                    2 => Leaves::Blocked,
                    4 | 8 => Leaves::Stopped,
                    _ => Leaves::Asleep,
                };
                Event::Switch { from: from.read(record)?, leaves, to: to.read(record)? }
            }
            Layout::Waking(task) => Event::Waking(task.read(record)?),
            Layout::IrqEntry { number, name } => Event::IrqEntry(Irq {
                number: Some(number.number(record)? as i32),
                name: Name::new(name.text(record)?),
            }),
            Layout::SoftirqEntry(vector) => Event::SoftirqEntry(vector.number(record)? as u8),
            // Leaving a state is recorded as entering state -1.
            Layout::Idle(state) => Event::Idle(u8::try_from(state.number(record)?).ok()?),
            Layout::Nmi(length) => Event::Nmi(Nanos(length.number(record)?)),
            Layout::Fixed(event) => *event,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const IRQ: &str = "name: irq_handler_entry\nID: 7\nformat:
\tfield:int irq;\toffset:8;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] name;\toffset:12;\tsize:4;\tsigned:0;";

    #[test]
    fn fields_are_found_where_the_format_says() {
        let mut decoder = Decoder::default();
        decoder.learn(IRQ).unwrap();
        let place = (5u32 << 16 | 16).to_ne_bytes();
        let record =
            [&7u16.to_ne_bytes()[..], &[0; 6], &42i32.to_ne_bytes(), &place, b"eth0\0"].concat();
        let expected = Irq { number: Some(42), name: Name::new(b"eth0") };
        assert_eq!(decoder.decode(&record), Some(Event::IrqEntry(expected)));
        assert_eq!(decoder.decode(&record[..18]), None);
        assert!(decoder.learn(&IRQ.replace(" irq;", " line;")).is_err());
    }

    proptest! {
        #![proptest_config(tactum_testkit::seeded(512))]

        #[test]
        fn a_damaged_format_or_record_gives_its_own_event_or_none(
            at in 0..IRQ.len(),
            damage in "[0-9;: \\[]{0,12}",
            record in prop::collection::vec(prop_oneof![0u8..20, any::<u8>()], 0..40),
        ) {
            let mut decoder = Decoder::default();
            let _ = decoder.learn(&format!("{}{damage}{}", &IRQ[..at], &IRQ[at + 1..]));
            let event = decoder.decode(&[&7u16.to_ne_bytes()[..], &record].concat());
            prop_assert!(matches!(event, None | Some(Event::IrqEntry(_))));
        }
    }
}
