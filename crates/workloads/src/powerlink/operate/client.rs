//! The operator's end of the socket.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use tactum_powerlink::backup::TransferError;
use tactum_powerlink::dictionary::{Address, Device};
use tactum_powerlink::sdo::Failure;
use tactum_powerlink::wire::{AbortCode, NodeId};

use super::messages::{self, Described, LONGEST_REPLY, Query, VERSION};

/// A long value takes 256 cycles at least, and a scan 239.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Client {
    path: PathBuf,
    stream: BufReader<UnixStream>,
}

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(
        "no managing node answers at {}: {error}\n\
         fix: check that `tactum powerlink mn` runs there, as this user",
        path.display()
    )]
    Unreachable { path: PathBuf, error: io::Error },
    #[error("{0}")]
    Refused(String),
}

impl Client {
    pub fn connect(path: &Path) -> Result<Self, ClientError> {
        let connect = || {
            let stream = UnixStream::connect(path)?;
            stream.set_read_timeout(Some(PATIENCE))?;
            stream.set_write_timeout(Some(PATIENCE))?;
            Ok(Self { path: path.into(), stream: BufReader::new(stream) })
        };
        connect().map_err(|error| ClientError::Unreachable { path: path.into(), error })
    }

    /// `T` is what the query gives.
    pub fn ask<T: DeserializeOwned>(&mut self, query: &Query) -> Result<T, ClientError> {
        // A server that hangs up has said why, so the reply is read in any case.
        let _ = messages::send(self.stream.get_ref(), &(VERSION, query));
        let reply = messages::receive(&mut self.stream, LONGEST_REPLY)
            .and_then(|line| Ok(serde_json::from_slice::<Result<T, String>>(&line)?));
        reply
            .map_err(|error| ClientError::Unreachable { path: self.path.clone(), error })?
            .map_err(ClientError::Refused)
    }

    /// The names, types and access of a node's entries, if the network has its device file.
    pub fn device(&mut self, node: NodeId) -> Result<Option<Device>, ClientError> {
        let entries: Option<Vec<Described>> = self.ask(&Query::Describe { node: node.0 })?;
        Ok(entries.map(|entries| {
            let mut device = Device::default();
            entries.into_iter().for_each(|entry| device.insert(entry.into()));
            device
        }))
    }

    pub fn transfer(
        &mut self,
        node: NodeId,
        address: Address,
        value: Option<&[u8]>,
    ) -> Result<Vec<u8>, TransferError> {
        let Address { index, sub } = address;
        let query = Query::Sdo { node: node.0, index, sub, value: value.map(Vec::from) };
        self.ask::<Result<_, u32>>(&query)
            .map_err(|error| TransferError::Unsent(error.to_string()))?
            .map_err(|code| Failure { address, code: AbortCode(code) }.into())
    }
}
