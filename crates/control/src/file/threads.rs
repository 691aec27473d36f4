//! The threads, what paces them, and the order of their blocks.

use tactum_config::{Diagnostic, Diagnostics, Entry, Fields, Node, Place};
use tactum_core::{CpuSet, Nanos};
use tactum_rt::Wait;

use crate::assembly::{Assembly, Built, after_needs, check_name, position_of};

pub(crate) const THREAD_KEYS: [&str; 6] = ["cycle", "cpu", "priority", "wait", "paced_by", "order"];
const THREAD_LIMIT: usize = 16;

#[derive(Clone, Debug)]
pub struct Thread {
    pub name: String,
    pub period: Nanos,
    pub cpu: Option<(usize, Place)>,
    pub priority: Option<u8>,
    pub wait: Option<Wait>,
    /// The part that paces it.
    pub(crate) pacer: Option<usize>,
    paced_by: Option<Node>,
    order: Option<Node>,
}

impl Thread {
    pub fn is_paced_by_a_device(&self) -> bool {
        self.pacer.is_some()
    }
}

pub fn read(root: &Fields<'_>, cycle: Option<Nanos>, found: &mut Diagnostics) -> Vec<Thread> {
    let mut threads = vec![read_one("main", root, cycle, found)];
    for entry in root.get("threads").map(|node| node.entries(found)).unwrap_or_default() {
        found.keep(check_name(entry));
        if &*entry.key == "main" {
            let fix = "write its keys at the top of the file, beside `blocks`";
            found.push(entry.key_place.error("the thread `main` is always there", fix));
        } else if threads.len() == THREAD_LIMIT {
            let cause = format!("there are more than {THREAD_LIMIT} threads");
            found.push(entry.key_place.error(cause, "let blocks of one rate share a thread"));
            break;
        } else {
            let fields = entry.node.fields(&THREAD_KEYS, found);
            threads.push(read_one(&entry.key, &fields, None, found));
        }
    }
    threads
}

fn read_one(
    name: &str,
    fields: &Fields<'_>,
    cycle: Option<Nanos>,
    found: &mut Diagnostics,
) -> Thread {
    let written = (cycle.is_none() || fields.get("cycle").is_some())
        .then(|| found.keep(fields.require("cycle").and_then(read_cycle)));
    let cpu = |node: &Node| Ok((node.integer(0..=CpuSet::LIMIT - 1)?, node.place.clone()));
    let waits = Wait::ALL.map(|wait| (wait.name(), wait));
    Thread {
        name: name.into(),
        // After an error, a short one lets the blocks be checked without further complaints.
        period: cycle.or(written.flatten()).unwrap_or(Nanos::from_micros(100)),
        cpu: fields.get("cpu").and_then(|node| found.keep(cpu(node))),
        priority: fields.get("priority").and_then(|node| found.keep(node.integer(1..=99))),
        wait: fields.get("wait").and_then(|node| found.keep(node.choice(&waits))),
        pacer: None,
        paced_by: fields.get("paced_by").cloned(),
        order: fields.get("order").cloned(),
    }
}

fn read_cycle(node: &Node) -> Result<Nanos, Diagnostic> {
    let usable = Nanos::from_micros(1)..=Nanos::from_secs(3_600);
    Some(node.parse()?)
        .filter(|cycle| usable.contains(cycle))
        .ok_or_else(|| node.mismatch("from 1us to 1h", "give a time such as `1ms`"))
}

/// The thread that an entry names, or else the one that it paces, or else the main one.
pub fn of(
    threads: &[Thread],
    entry: &Entry,
    named: Option<&Node>,
    found: &mut Diagnostics,
) -> usize {
    let paces = |thread: &Thread| {
        thread.paced_by.as_ref().is_some_and(|node| node.text().ok() == Some(&entry.key))
    };
    let names = threads.iter().map(|thread| thread.name.as_str());
    let position = |node: &Node| position_of(node.text()?.trim(), &node.place, "thread", names);
    match named {
        Some(node) => found.keep(position(node)).unwrap_or(0),
        None => threads.iter().position(paces).unwrap_or(0),
    }
}

/// Finds each thread's pacer, and returns the order of all blocks.
pub fn connect(threads: &mut [Thread], assembly: &Assembly, found: &mut Diagnostics) -> Vec<usize> {
    for (index, thread) in threads.iter_mut().enumerate() {
        let pacer = |node| found.keep(find_pacer(node, index, assembly));
        thread.pacer = thread.paced_by.as_ref().and_then(pacer);
    }
    for (index, (part, links)) in assembly.parts.iter().zip(&assembly.links).enumerate() {
        if links.must_pace && threads.get(part.thread).is_some_and(|it| it.pacer != Some(index)) {
            let fix = format!("give that thread `paced_by: {}`", part.name);
            found.push(part.place.error(format!("`{}` must pace its thread", part.name), fix));
        }
    }
    let mut circles = Diagnostics::default();
    let by_wiring = assembly.order(&mut circles);
    let is_possible = circles.is_empty();
    found.extend(circles);

    let mut needs = assembly.needs();
    let mut listed: Vec<Option<&Place>> = vec![None; needs.len()];
    for (index, thread) in threads.iter().enumerate() {
        let mut previous = None;
        for item in thread.order.iter().flat_map(Node::items) {
            let Some(block) = found.keep(assembly.block_named(item)) else { continue };
            let name = &assembly.parts[block].name;
            if assembly.parts[block].thread != index {
                let cause = format!("`{name}` does not run in the thread `{}`", thread.name);
                found.push(item.place.error(cause, "list it in the `order` of its own thread"));
            } else if let Some(first) = listed[block].replace(&item.place) {
                found.push(
                    item.place
                        .error(format!("`{name}` is listed twice"), "remove one")
                        .against(first),
                );
            } else {
                needs[block].extend(previous.replace(block));
            }
        }
    }
    if !is_possible || listed.iter().all(Option::is_none) {
        return by_wiring;
    }
    let (wiring, mut reported) = (assembly.needs(), false);
    let order = after_needs(&needs, |circle| {
        let pairs = circle.iter().zip(circle.iter().cycle().skip(1));
        let mut wired = pairs.filter(|(reader, writer)| wiring[**reader].contains(writer));
        let place = circle.iter().find_map(|&part| listed[part]);
        if let (Some((&reader, &writer)), Some(place), false) = (wired.next(), place, reported) {
            let place = listed[reader].unwrap_or(place);
            let [reader, writer] = [reader, writer].map(|part| &assembly.parts[part].name);
            let cause = format!("this order runs `{reader}` before `{writer}`, which it reads");
            let fix = "change the order; if the previous cycle's value is meant, add a `delay`";
            found.push(place.error(cause, fix));
            reported = true;
        }
    });
    order.into_iter().filter(|&part| assembly.is_block(part)).collect()
}

fn find_pacer(node: &Node, thread: usize, assembly: &Assembly) -> Result<usize, Diagnostic> {
    let name = node.text()?.trim();
    // Devices come first among the parts.
    let devices = assembly.parts.iter().take_while(|part| !part.is_block());
    let part = position_of(name, &node.place, "device", devices.map(|part| &*part.name))?;
    if assembly.parts[part].thread != thread {
        let cause = format!("`{name}` belongs to another thread");
        return Err(node.place.error(cause, "let a device pace only the thread that reads it"));
    }
    if !assembly.links[part].can_pace && matches!(assembly.built[part], Built::Device(_)) {
        let cause = format!("`{name}` cannot pace a thread");
        return Err(node.place.error(cause, "name a device that can, or leave it to the timer"));
    }
    Ok(part)
}
