//! What a file gives for an input, and the signals that this stands for.

use std::sync::Arc;

use tactum_config::{Diagnostic, Diagnostics, Node, Place, Value};
use tactum_core::signal::ScalarType;

use super::{Layout, Links, Read, Section, Source};
use crate::parameters::number;
use crate::schema::{Accepts, Arity};
use crate::{Input, Output, Parameter, Port, Safe, Shape, Wire};

/// One wire as written.
#[derive(Clone)]
pub struct Given {
    pub port: usize,
    pub name: String,
    pub place: Place,
    /// Several make an array.
    pub terms: Vec<(Arc<str>, Place)>,
    pub safe: Option<Safe>,
    pub scale: Option<f64>,
}

/// The constant that stands in place of a signal's name.
pub fn literal(text: &str) -> Option<(f64, ScalarType)> {
    match text {
        "true" | "false" => Some((f64::from(text == "true"), ScalarType::Bool)),
        _ if text.starts_with(char::is_alphabetic) => None,
        _ => number(text, "").filter(|n| n.is_finite()).map(|n| (n, ScalarType::F64)),
    }
}

pub fn read(
    node: &Node,
    index: usize,
    port: &Port,
    section: Section,
    found: &mut Diagnostics,
) -> Vec<Given> {
    let nodes: Vec<_> = match port.arity {
        Arity::One => vec![("", node)],
        Arity::List => node.items().iter().map(|item| ("", item)).collect(),
        Arity::Named => node.entries(found).into_iter().map(|e| (&*e.key, &e.node)).collect(),
    };
    if nodes.is_empty() && !port.optional && !matches!(node.value, Value::Text(_)) {
        found.push(node.mismatch("at least one signal", "name one"));
    }
    let wire = |(name, node): (&str, &Node)| {
        let (mut from, mut safe, mut scale) = (node, None, None);
        if matches!(node.value, Value::Map(_)) && section == Section::Devices {
            let fields = node.fields(&["from", "safe", "scale"], found);
            from = found.keep(fields.require("from"))?;
            safe = fields.get("safe").and_then(|node| found.keep(read_safe(node)));
            let factor = |node: &Node| match Parameter::number("scale", "").read(node)?.numbers[0] {
                0.0 => Err(node.mismatch("other than zero", "give the device's counts per unit")),
                factor => Ok(factor),
            };
            scale = fields.get("scale").and_then(|node| found.keep(factor(node)));
        }
        let terms = found.keep(terms(from))?;
        Some(Given {
            port: index,
            name: name.into(),
            place: from.place.clone(),
            terms,
            safe,
            scale,
        })
    };
    nodes.into_iter().filter_map(wire).collect()
}

fn terms(node: &Node) -> Result<Vec<(Arc<str>, Place)>, Diagnostic> {
    let term = |item: &Node| match &item.value {
        Value::Text(text) => Ok((text.trim().into(), item.place.clone())),
        _ => Err(item.mismatch("a signal or a number", "write the name of a block")),
    };
    match node.items() {
        [] => Err(node.mismatch("a signal or a number", "write the name of a block")),
        items => items.iter().map(term).collect(),
    }
}

pub fn read_safe(node: &Node) -> Result<Safe, Diagnostic> {
    let value = |item: &Node| {
        let fix = "write a number, `true`, `false`, a list of those, or `hold`";
        let value = literal(item.text()?.trim()).map(|(number, _)| number);
        value.ok_or_else(|| item.mismatch("a safe value", fix))
    };
    match &node.value {
        Value::Text(text) if text.trim().eq_ignore_ascii_case("hold") => Ok(Safe::Hold),
        Value::List(items) => items.iter().map(value).collect::<Result<_, _>>().map(Safe::Values),
        _ => value(node).map(Safe::Value),
    }
}

impl Given {
    pub fn connect(
        &self,
        port: &Port,
        layout: &mut Layout,
        links: &mut Links,
        clashes: &mut Vec<Diagnostic>,
    ) -> Wire {
        let key = if self.name.is_empty() { &*port.key } else { &self.name };
        let mut sources = Vec::with_capacity(self.terms.len());
        let mut constants = Vec::new();
        for (text, place) in &self.terms {
            let (source, fits) = match literal(text) {
                Some((number, scalar_type)) => {
                    let input = layout.constant(number, scalar_type);
                    constants.push(number);
                    let fits = match port.accepts {
                        Accepts::Any => true,
                        Accepts::Integer => number.fract() == 0.0,
                        Accepts::Flag => number == 0.0 || number == 1.0,
                    };
                    (Source { input, signal: None }, fits)
                }
                None => {
                    let source = layout.resolve(text, place, links);
                    (source, port.accepts.takes(source.input.scalar_type))
                }
            };
            if !fits {
                clashes.push(type_clash(port, text, source.input, place));
            }
            let (late, place) = (port.late, place.clone());
            let read = |signal| Read { key: key.into(), signal, late, place };
            links.reads.extend(source.signal.map(read));
            sources.push(source);
        }
        let Source { mut input, signal } = match sources[..] {
            [only] => only,
            _ => Source { input: gather(&sources, layout, links), signal: None },
        };
        if input.len() > 1 && !port.arrays {
            let cause = format!("`{key}` must be a scalar, but is {}", input.shape());
            let fix = format!("pick an element, as in `{}.0`", self.terms[0].0);
            clashes.push(self.place.error(cause, fix));
            input = input.element(0);
        }
        let Self { port, name, place, safe, scale, .. } = self;
        let (name, place, safe) = (name.clone(), place.clone(), safe.clone());
        let sources = sources.iter().filter_map(|source| source.signal).collect();
        let (port, scale, literal) = (*port, *scale, constants.len() == self.terms.len());
        Wire { port, name, place, input, signal, sources, literal, constants, safe, scale }
    }
}

impl Accepts {
    fn takes(self, scalar_type: ScalarType) -> bool {
        match self {
            Self::Any => true,
            Self::Integer => scalar_type.integer_range().is_some(),
            Self::Flag => scalar_type == ScalarType::Bool,
        }
    }
}

fn type_clash(port: &Port, text: &str, input: Input, place: &Place) -> Diagnostic {
    let (wanted, fix) = match port.accepts {
        Accepts::Flag => ("bool", "put a `comparator` block between them"),
        _ => ("an integer", "convert it with a block that has an integer output"),
    };
    place.error(format!("`{}` must be {wanted}, but `{text}` is {}", port.key, input.shape()), fix)
}

/// An array that is filled from its elements before each use.
fn gather(sources: &[Source], layout: &mut Layout, links: &mut Links) -> Input {
    let first = sources[0].input.scalar_type;
    let alike = sources.iter().all(|source| source.input.scalar_type == first);
    let scalar_type = if alike { first } else { ScalarType::F64 };
    let len = sources.iter().map(|source| source.input.len()).sum();
    let whole = layout.allocate(Shape { scalar_type, len });
    if whole.len() < len {
        // It is too large, which the layout reports.
        return whole;
    }
    let mut at = whole.at;
    for Source { input, .. } in sources {
        links.gathers.push((*input, Output(Input { at, len: input.len, scalar_type })));
        at += input.len;
    }
    whole
}
