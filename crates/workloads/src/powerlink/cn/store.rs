//! The file in which controlled nodes keep their stored parameters. It is text, so that people can
//! see what a node will start with:
//!
//! ```text
//! tactum powerlink parameters 1
//! 3 0x1006/0 e8030000
//! ```

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::path::{Path, PathBuf};

use tactum_config::file;
use tactum_core::units::counted;
use tactum_core::{Bytes, text};
use tactum_powerlink::cn::{Application, Node};
use tactum_powerlink::dictionary::{Address, DataType, Write};
use tactum_powerlink::wire::NodeId;
use tactum_results::{InputError, read_text};

const TITLE: &str = "tactum powerlink parameters";
const VERSION: &str = "1";
const SIZE_LIMIT: Bytes = Bytes(16 << 20);
const START_AFRESH: &str = "or name another file to start from the defaults";

pub struct Store {
    path: PathBuf,
    /// Those of nodes that do not run now are kept too.
    nodes: BTreeMap<NodeId, Vec<Write>>,
}

impl Store {
    /// Makes the file if there is none, so that a place that cannot be written shows at once.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        let mut store = Self { path: path.into(), nodes: BTreeMap::new() };
        match path.try_exists() {
            Ok(false) => store.write()?,
            _ => store.parse(&read_text(path, SIZE_LIMIT)?)?,
        }
        Ok(store)
    }

    /// How many parameters it holds for a node.
    pub fn count(&self, node: NodeId) -> usize {
        self.nodes.get(&node).map_or(0, Vec::len)
    }

    pub fn restore<A: Application>(&self, node: &mut Node<A>) -> Result<(), InputError> {
        let Some(parameters) = self.nodes.get(&node.id()) else { return Ok(()) };
        node.restore(parameters).map_err(|failure| {
            let cause = format!("node {} does not take its stored {failure}", node.id());
            self.error(None, cause, format!("delete that line, {START_AFRESH}"))
        })
    }

    /// Says what it did, a line for each node.
    pub(super) fn keep(
        &mut self,
        nodes: Vec<(NodeId, Vec<Write>)>,
    ) -> Result<Vec<String>, InputError> {
        let line = |(id, all): &(NodeId, Vec<Write>)| {
            let count = counted(all.len() as u64, "parameter");
            format!("node {id}: {count} stored in {}", self.path.display())
        };
        let lines = nodes.iter().map(line).collect();
        self.nodes.extend(nodes);
        self.write().map(|()| lines)
    }

    fn parse(&mut self, text: &str) -> Result<(), InputError> {
        let lines = (1..).zip(text.lines().map(str::trim));
        let mut lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        let Some((number, title)) = lines.next() else { return Ok(()) };
        match title.strip_prefix(TITLE).map(str::trim) {
            Some(VERSION) => {}
            Some(other) => {
                let cause = format!("is of version {}, not {VERSION}", text::excerpt(other));
                let fix = format!("use the tactum that wrote it, {START_AFRESH}");
                return Err(self.error(Some(number), cause, fix));
            }
            None => {
                let cause = format!("does not begin with `{TITLE} {VERSION}`");
                return Err(self.error(
                    Some(number),
                    cause,
                    "name a file that --store made, or a new one",
                ));
            }
        }
        for (number, line) in lines {
            let (node, write) = parameter(line).ok_or_else(|| {
                let fix = format!("write it as in `3 0x1006/0 e8030000`, {START_AFRESH}");
                self.error(Some(number), "is not a node id, an address and hexadecimal bytes", fix)
            })?;
            self.nodes.entry(node).or_default().push(write);
        }
        Ok(())
    }

    /// A crash leaves either the old file or the new one.
    fn write(&self) -> Result<(), InputError> {
        let mut text =
            format!("{TITLE} {VERSION}\n# node, index/sub-index, bytes as on the wire\n");
        for (node, parameters) in &self.nodes {
            for Write { address, data } in parameters {
                let (index, sub, bytes) = (address.index, address.sub, text::hex(data));
                let _ = writeln!(text, "{node} {index:#06X}/{sub} {bytes}");
            }
        }
        file::replace(&self.path, text.as_bytes()).map_err(|error| {
            let fix = "name a file in a folder that can be written and has room";
            self.error(None, format!("cannot be written: {error}"), fix)
        })
    }

    fn error(
        &self,
        line: Option<usize>,
        cause: impl Into<String>,
        fix: impl Into<String>,
    ) -> InputError {
        InputError { line, ..InputError::new(&self.path, cause, fix) }
    }
}

fn parameter(line: &str) -> Option<(NodeId, Write)> {
    let mut words = line.split_whitespace();
    let node = Some(NodeId(words.next()?.parse().ok()?)).filter(|node| node.is_cn())?;
    let (address, digits) = (Address::parse(words.next()?)?, words.next().unwrap_or_default());
    let data = DataType::OctetString.encode(digits).ok()?;
    words.next().is_none().then(|| (node, Write::new(address, data)))
}
