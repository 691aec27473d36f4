//! Lets `tactum-fuzz` speak to both ends without `ssh`, and without their carrying anything out.

use std::fs::File;
use std::io;
use std::time::Duration;

use tactum_results::Run;

use super::channel::{Channel, Heard};
use super::messages::{FromFar, ToFar};
use super::{Order, Ready};

/// What either end would take from a connection.
#[derive(Default)]
pub struct Understood {
    pub orders: Vec<Order>,
    pub loads: Vec<String>,
    pub ready: Option<Ready>,
    pub runs: Vec<Run>,
}

pub fn hear(connection: File) -> io::Result<Understood> {
    let channel = Channel::open(connection, io::sink(), || ())?;
    let mut understood = Understood::default();
    while let Some(heard) = channel.hear(Duration::MAX).filter(|it| !matches!(it, Heard::Closed(_)))
    {
        let Heard::Message(line) = heard else { continue };
        match serde_json::from_str(&line) {
            Ok(ToFar::Order { order, patience }) => {
                channel.close_after_silence(patience);
                understood.orders.push(order);
            }
            Ok(ToFar::Start { load, .. }) => understood.loads.push(load),
            _ => {}
        }
        match serde_json::from_str(&line) {
            Ok(FromFar::Ready(ready)) => understood.ready = Some(*ready),
            Ok(FromFar::Started(runs) | FromFar::Checkpoint(runs) | FromFar::Finished(runs)) => {
                understood.runs = runs;
            }
            _ => {}
        }
    }
    Ok(understood)
}
