//! Groups of processes in which every sender writes to every receiver, as in hackbench.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use tactum_sys::process;

use super::{Board, Failure, Job, cannot, limitation};

/// Senders in a group, and as many receivers.
const GROUP: usize = 20;
const MAX_GROUPS: usize = 32;
const MESSAGE_LEN: usize = 100;
const BATCH: u64 = 16;

pub(super) fn run(job: &Job, board: &Board) -> Failure {
    for _ in 0..job.cpus.len().min(MAX_GROUPS) {
        start_group(board).map_err(cannot("start its processes"))?;
    }
    board.set_started();
    let status = process::wait_for_any_child().map_err(cannot("watch its processes"))?;
    let fix = "look in the kernel's log for the out-of-memory killer";
    Err(limitation(format!("one of its processes ended ({status})"), fix))
}

fn start_group(board: &Board) -> io::Result<()> {
    let mut inlets = Vec::new();
    for _ in 0..GROUP {
        let (inlet, outlet) = UnixStream::pair()?;
        process::fork(|| receive(&outlet, board))?;
        inlets.push(inlet);
    }
    (0..GROUP).try_for_each(|_| process::fork(|| send(&inlets, board)))
}

fn send(inlets: &[UnixStream], board: &Board) -> io::Result<()> {
    // Forking the other groups would crawl under this one's load.
    while !board.started() {
        std::thread::sleep(Duration::from_millis(10));
    }
    inlets.iter().cycle().try_for_each(|mut inlet| inlet.write_all(&[0; MESSAGE_LEN]))
}

fn receive(mut outlet: &UnixStream, board: &Board) -> io::Result<()> {
    loop {
        for _ in 0..BATCH {
            outlet.read_exact(&mut [0; MESSAGE_LEN])?;
        }
        board.add(BATCH);
    }
}
