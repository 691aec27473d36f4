//! Hands libFuzzer's inputs to the target that `$TACTUM_FUZZ` names. See `docs/fuzzing.md`.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::Corpus;

/// Refused inputs far outnumber the others in a corpus, and changing them seldom gives a good one.
static KEEPS_REFUSED: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("TACTUM_FUZZ_DEEP").is_none());

libfuzzer_sys::fuzz_target!(init: tactum_fuzz::chosen(), |input: &[u8]| -> Corpus {
    let was_used = (tactum_fuzz::chosen().run)(input);
    if was_used || *KEEPS_REFUSED { Corpus::Keep } else { Corpus::Reject }
});

libfuzzer_sys::fuzz_mutator!(|room: &mut [u8], len: usize, max_len: usize, seed: u32| {
    match tactum_fuzz::mutated(&room[..len], seed).filter(|new| new.len() <= max_len) {
        Some(new) => {
            room[..new.len()].copy_from_slice(&new);
            new.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(room, len, max_len),
    }
});
