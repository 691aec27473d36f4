//! From entries in a file to built blocks and described devices, with all sizes worked out.
//!
//! Parts are built after those that they read. A signal that closes a loop is read before it is
//! declared, so its shape is guessed; if a guess was wrong, all is built again with what was learnt.

mod layout;
mod order;
mod part;
mod safe;
mod wiring;

use std::sync::Arc;

pub use layout::{Layout, Progress, Source};
pub use order::after_needs;
pub use part::{
    COMMON_KEYS, DEVICE_KEYS, Part, Section, Surroundings, Type, check_name, lookup, position_of,
};
pub use safe::Driven;
use tactum_config::{Diagnostic, Diagnostics, Node, Place};
use tactum_core::text;

use crate::block::{AnyTuning, Runnable};
use crate::gate::Gate;
use crate::{Cycle, DevicePlan, Input, Output, Setup, Shape, Signals};

const PASS_LIMIT: usize = 24;

/// How one part is joined to the others.
#[derive(Default)]
pub struct Links {
    pub reads: Vec<Read>,
    pub outputs: Vec<usize>,
    pub gathers: Vec<(Input, Output)>,
    pub gates: Vec<Gate>,
    /// For each gate.
    pub driven: Vec<Driven>,
    pub no_feedthrough: bool,
    pub has_update: bool,
    pub simulated: bool,
    pub can_pace: bool,
    pub must_pace: bool,
    /// It ends the run by itself.
    pub finishes: bool,
    /// The parts that it names.
    pub needs: Vec<usize>,
    pub tainted: bool,
}

pub struct Read {
    pub key: String,
    pub signal: usize,
    pub late: bool,
    pub place: Place,
}

#[derive(Default)]
pub enum Built {
    Block(Box<dyn Runnable>),
    Device(Arc<dyn DevicePlan>),
    #[default]
    Nothing,
}

pub struct Assembly {
    pub parts: Vec<Part>,
    pub layout: Layout,
    pub links: Vec<Links>,
    pub built: Vec<Built>,
}

impl Assembly {
    /// `outside` are signals that no part declares.
    pub fn new(parts: Vec<Part>, outside: &[(&str, Shape)], found: &mut Diagnostics) -> Self {
        let mut layout = Layout::new(&parts, None);
        let named = |part: &Part| {
            let terms = part.given.iter().flat_map(|given| &given.terms);
            terms.filter_map(|(text, _)| layout.owner(text)).collect()
        };
        let mut needs: Vec<Vec<usize>> = parts.iter().map(named).collect();
        let mut pass = 1;
        loop {
            for (name, shape) in outside {
                layout.add(name.to_string(), *shape, None);
            }
            let mut links: Vec<_> = parts.iter().map(|_| Links::default()).collect();
            let mut built: Vec<_> = parts.iter().map(|_| Built::Nothing).collect();
            for index in after_needs(&needs, |_| {}) {
                built[index] = build(&parts[index], index, &mut layout, &mut links[index]);
            }
            if layout.is_settled() || pass == PASS_LIMIT {
                found.extend(std::mem::take(&mut layout.found));
                if !layout.is_settled() && !found.has_errors() {
                    let fix = "look for a loop that makes an array longer each time round";
                    found.push(parts[0].place.error("the sizes of the signals do not settle", fix));
                }
                safe::settle(&parts, &layout, &mut links, found);
                layout.forget_earlier_passes();
                return Self { parts, layout, links, built };
            }
            needs = links.into_iter().map(|links| links.needs).collect();
            layout = Layout::new(&parts, Some(layout));
            pass += 1;
        }
    }

    pub fn is_block(&self, part: usize) -> bool {
        self.parts[part].is_block()
    }

    /// The block that `node` names.
    pub fn block_named(&self, node: &Node) -> Result<usize, Diagnostic> {
        let name = node.text()?.trim();
        match self.layout.part_named(name) {
            Some(part) if matches!(self.parts[part].kind, Some(Type::Device(_))) => {
                let cause = format!("`{name}` is a device, and devices take part in every cycle");
                Err(node.place.error(cause, "name only blocks here"))
            }
            Some(part) => Ok(part),
            None => position_of(name, &node.place, "block", self.parts.iter().map(|p| &*p.name)),
        }
    }

    /// A signal that is named outside the blocks and devices. `None` after an error.
    pub fn signal_named(
        &mut self,
        name: &str,
        at: &Place,
        found: &mut Diagnostics,
    ) -> Option<(usize, Input)> {
        let Source { input, signal } = self.layout.resolve(name, at, &mut Links::default());
        found.extend(std::mem::take(&mut self.layout.found));
        Some((signal?, input))
    }

    /// The reads of a block that must be served by a block of its thread earlier in the cycle.
    pub fn direct_reads(&self, part: usize) -> impl Iterator<Item = (usize, &Read)> {
        let direct = self.is_block(part) && !self.links[part].no_feedthrough;
        let reads = self.links[part].reads.iter().filter(move |read| direct && !read.late);
        let written = reads.filter_map(|read| Some((self.layout.signals[read.signal].part?, read)));
        written.filter(move |(writer, _)| {
            self.is_block(*writer) && self.parts[*writer].thread == self.parts[part].thread
        })
    }

    /// For each part, the blocks that must run before it.
    pub fn needs(&self) -> Vec<Vec<usize>> {
        let writers = |part| self.direct_reads(part).map(|(writer, _)| writer).collect();
        (0..self.parts.len()).map(writers).collect()
    }

    /// The blocks in the order that the wiring asks for.
    pub fn order(&self, found: &mut Diagnostics) -> Vec<usize> {
        let needs = self.needs();
        let mut reported = vec![false; needs.len()];
        let order = after_needs(&needs, |circle| {
            // Of a block that was not built, nobody knows whether it has direct feedthrough.
            let is_news =
                |&part: &usize| !reported[part] && !matches!(self.built[part], Built::Nothing);
            if !circle.iter().all(is_news) {
                return;
            }
            circle.iter().for_each(|&part| reported[part] = true);
            let flow = circle[..1].iter().chain(circle.iter().rev());
            let names: Vec<_> = flow.map(|&part| text::excerpt(&self.parts[part].name)).collect();
            let cause = format!(
                "every block in this loop has direct feedthrough, so none can go first: {}",
                names.join(" → ")
            );
            let fix = "put a `delay` or a plant such as `first-order` into the loop";
            found.push(self.parts[circle[0]].place.error(cause, fix));
        });
        order.into_iter().filter(|&part| self.is_block(part)).collect()
    }
}

fn build(part: &Part, index: usize, layout: &mut Layout, links: &mut Links) -> Built {
    let mut clashes = Vec::new();
    let ports = part.kind.as_ref().map_or(&[][..], |kind| &kind.schema().inputs);
    let connect =
        |given: &wiring::Given| given.connect(&ports[given.port], layout, links, &mut clashes);
    let wires = part.given.iter().map(connect).collect();
    let mut built = Built::Nothing;
    if let (Some(kind), Some(parameters)) = (&part.kind, &part.parameters) {
        let mut setup = Setup { part, index, parameters, layout, links, wires, clashes };
        let outcome = match kind {
            Type::Device(device) => (device.describe)(&mut setup).map(Built::Device),
            Type::Block(block) => match (block.prepare)(parameters) {
                Ok(tuning) => (block.build)(&mut setup, tuning).map(Built::Block),
                Err(problem) => {
                    setup.layout.found.push(part.diagnose(problem));
                    Ok(Built::Nothing)
                }
            },
        };
        clashes = setup.clashes;
        built = outcome.map_err(|problem| clashes.push(part.diagnose(problem))).unwrap_or_default();
    }
    if !links.tainted {
        layout.found.extend(clashes);
    }
    links.has_update = links.no_feedthrough || ports.iter().any(|port| port.late);
    let failed = links.tainted || matches!(built, Built::Nothing);
    layout.finish(part, index, if failed { Progress::Failed } else { Progress::Built });
    match built {
        Built::Block(block) if !links.gathers.is_empty() => {
            Built::Block(Box::new(Gathering { gathers: links.gathers.clone(), block }))
        }
        other => other,
    }
}

/// A block for which the file gives a list of signals as one array.
struct Gathering {
    gathers: Vec<(Input, Output)>,
    block: Box<dyn Runnable>,
}

pub fn gather(gathers: &[(Input, Output)], signals: &mut Signals) {
    gathers.iter().for_each(|&(from, to)| signals.copy(from, to));
}

impl Runnable for Gathering {
    fn step(&mut self, cycle: &Cycle, signals: &mut Signals) {
        gather(&self.gathers, signals);
        self.block.step(cycle, signals);
    }

    fn update(&mut self, cycle: &Cycle, signals: &mut Signals) {
        gather(&self.gathers, signals);
        self.block.update(cycle, signals);
    }

    fn reset(&mut self, cycle: &Cycle, signals: &mut Signals) {
        gather(&self.gathers, signals);
        self.block.reset(cycle, signals);
    }

    fn swap_tuning(&mut self, tuning: &mut AnyTuning) {
        self.block.swap_tuning(tuning);
    }
}
