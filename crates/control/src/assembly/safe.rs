//! Settling the safe value of each output, once every block has stated its own.

use tactum_config::{Diagnostics, Place};

use super::{Layout, Links, Part};
use crate::{Safe, Shape};

/// What the file says of one gate.
pub struct Driven {
    pub place: Place,
    /// The signals that its wire names.
    pub sources: Vec<usize>,
    pub has_own_safe: bool,
}

/// Not while the parts are built, since in a closed loop a device may come before its block.
pub fn settle(parts: &[Part], layout: &Layout, links: &mut [Links], found: &mut Diagnostics) {
    let origins = origins(parts, layout, links);
    for (part, links) in parts.iter().zip(links).filter(|(_, links)| !links.tainted) {
        // One `safe` for a whole bus must not replace the quick stop of a drive on it.
        let is_for_one = part.safe.is_some() && links.gates.len() == 1;
        for (gate, Driven { place, sources, has_own_safe }) in
            links.gates.iter_mut().zip(&links.driven)
        {
            let is_given = *has_own_safe || is_for_one;
            let origin = sources.iter().find_map(|&signal| origins[signal]);
            if let Some(origin) = origin {
                let signal = &layout.signals[origin];
                let (name, is_direct) = (&signal.name, gate.from_signal == Some(origin));
                let is_a_move = matches!(signal.safe, Some(Safe::Follow(_)))
                    && gate.safe != Safe::Hold
                    && gate.to.shape() != Shape::FLAG;
                let moves = format!("no fixed number is safe for `{name}`: going there is a move");
                match (&signal.safe, is_direct, is_given) {
                    (Some(stated), true, false) => gate.safe = scaled(stated, gate.scale),
                    (_, false, false) => found.push(place.error(
                        format!("the safe value of `{name}` does not reach this output through a block or a list"),
                        "wire it straight, with a `scale` if need be; or write `{ from: SIGNAL, safe: … }` with `hold` or a number",
                    )),
                    (_, true, true) if is_a_move => found.push(
                        place.error(moves, "remove `safe` for this output, or write `safe: hold`"),
                    ),
                    (_, false, true) if is_a_move => found.push(
                        place.warning(moves, "if this output is a position, write `safe: hold`"),
                    ),
                    _ => {}
                }
            }
            if let Err(cause) = fits(&gate.safe, gate.to.shape()) {
                found.push(place.error(cause, "change `safe`"));
            }
        }
    }
}

/// For each signal, one with a stated safe value that it is, or is computed from by blocks.
fn origins(parts: &[Part], layout: &Layout, links: &[Links]) -> Vec<Option<usize>> {
    let signals = layout.signals.iter().enumerate();
    let mut origins: Vec<_> =
        signals.map(|(index, signal)| signal.safe.as_ref().map(|_| index)).collect();
    let mut readers = vec![Vec::new(); origins.len()];
    for (block, links) in links.iter().enumerate().filter(|(part, _)| parts[*part].is_block()) {
        links.reads.iter().for_each(|read| readers[read.signal].push(block));
    }
    let mut pending: Vec<_> = origins.iter().flatten().copied().collect();
    // Last, so that they spread first: they are the ones for which a number is dangerous.
    pending.sort_by_key(|&signal| matches!(layout.signals[signal].safe, Some(Safe::Follow(_))));
    while let Some(signal) = pending.pop() {
        for &output in readers[signal].iter().flat_map(|&block| &links[block].outputs) {
            if origins[output].is_none() {
                origins[output] = origins[signal];
                pending.push(output);
            }
        }
    }
    origins
}

fn scaled(safe: &Safe, scale: Option<f64>) -> Safe {
    let scale = scale.unwrap_or(1.0);
    match safe {
        Safe::Value(value) => Safe::Value(value * scale),
        Safe::Values(values) => Safe::Values(values.iter().map(|value| value * scale).collect()),
        Safe::Hold | Safe::Follow(_) => safe.clone(),
    }
}

fn fits(safe: &Safe, shape: Shape) -> Result<(), String> {
    let values = match safe {
        Safe::Value(value) => std::slice::from_ref(value),
        Safe::Values(values) if values.len() == shape.len => values,
        Safe::Values(values) => {
            return Err(format!("there are {} safe values for {shape}", values.len()));
        }
        Safe::Hold | Safe::Follow(_) => &[],
    };
    match values.iter().find(|value| shape.scalar_type.parse(&value.to_string()).is_err()) {
        Some(value) => Err(format!("the safe value {value} does not fit {}", shape.scalar_type)),
        None => Ok(()),
    }
}
