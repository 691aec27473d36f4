//! Settling the safe value of each output, once every block has stated its own.

use tactum_config::{Diagnostics, Place};

use super::{Layout, Links};
use crate::{Safe, Shape};

/// What the file says of one gate.
pub struct Driven {
    pub place: Place,
    pub has_given_safe: bool,
}

/// Not while the parts are built, since in a closed loop a device may come before its block.
pub fn settle(layout: &Layout, links: &mut Links, found: &mut Diagnostics) {
    for (gate, Driven { place, has_given_safe }) in links.gates.iter_mut().zip(&links.driven) {
        let feeder = gate.signals.0.map(|signal| &layout.signals[signal]);
        let scale = gate.scale.unwrap_or(1.0);
        match (feeder.and_then(|it| Some((&it.name, it.safe.as_ref()?))), &gate.safe) {
            (Some((name, Safe::Follow(_))), Safe::Value(_) | Safe::Values(_))
                if *has_given_safe =>
            {
                let cause = format!("no fixed number is safe for `{name}`: going there is a move");
                found.push(
                    place.error(cause, "remove `safe` for this output, or write `safe: hold`"),
                );
            }
            (Some((_, Safe::Value(value))), _) if !has_given_safe => {
                gate.safe = Safe::Value(value * scale)
            }
            (Some((_, Safe::Values(values))), _) if !has_given_safe => {
                gate.safe = Safe::Values(values.iter().map(|value| value * scale).collect());
            }
            (Some((_, stated)), _) if !has_given_safe => gate.safe = stated.clone(),
            _ => {}
        }
        if let Some(cause) = fits(&gate.safe, gate.to.shape()).err().filter(|_| !links.tainted) {
            found.push(place.error(cause, "change `safe`"));
        }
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
