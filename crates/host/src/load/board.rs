//! What a load's processes tell the measuring process, which reads it without ever waiting.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use tactum_results::Limitation;
use tactum_sys::mapping::SharedWords;

use super::limitation;

const AMOUNT: usize = 0;
const STARTED: usize = 1;
const PROBLEM_CLAIMED: usize = 2;
const PROBLEM_LEN: usize = 3;
/// Fix, NUL and cause, a byte to a word. The fix comes first so that it is never cut off.
const PROBLEM_TEXT: usize = 4;
const WORDS: usize = 2048;

#[derive(Debug)]
pub(super) struct Board(SharedWords);

impl Board {
    pub fn create() -> io::Result<Self> {
        SharedWords::create(WORDS).map(Self)
    }

    pub fn inherit(descriptor: BorrowedFd) -> io::Result<Self> {
        SharedWords::open(descriptor.try_clone_to_owned()?.into(), WORDS).map(Self)
    }

    pub fn share(&self) -> io::Result<File> {
        self.0.share()
    }

    pub fn add(&self, amount: u64) {
        self.0[AMOUNT].fetch_add(amount, Relaxed);
    }

    pub fn amount(&self) -> u64 {
        self.0[AMOUNT].load(Relaxed)
    }

    /// Says that every thread and process of the load exists.
    pub fn set_started(&self) {
        self.0[STARTED].store(1, Relaxed);
    }

    pub fn started(&self) -> bool {
        self.0[STARTED].load(Relaxed) != 0
    }

    /// Only the first problem is kept: later ones are its consequences.
    pub fn report(&self, problem: &Limitation) {
        if self.0[PROBLEM_CLAIMED].swap(1, Relaxed) != 0 {
            return;
        }
        let (text, space) =
            (format!("{}\0{}", problem.fix, problem.cause), &self.0[PROBLEM_TEXT..]);
        for (word, byte) in space.iter().zip(text.bytes()) {
            word.store(byte.into(), Relaxed);
        }
        // Pairs with the acquire in `problem`.
        self.0[PROBLEM_LEN].store(text.len() as u64, Release);
    }

    pub fn problem(&self) -> Option<Limitation> {
        // Pairs with the release in `report`.
        let len = self.0[PROBLEM_LEN].load(Acquire) as usize;
        let words = self.0[PROBLEM_TEXT..].iter().take(len);
        let bytes: Vec<u8> = words.map(|word| word.load(Relaxed) as u8).collect();
        String::from_utf8_lossy(&bytes).split_once('\0').map(|(fix, cause)| limitation(cause, fix))
    }
}
