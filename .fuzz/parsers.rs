//! Hands libFuzzer's inputs to the target that `$TACTUM_FUZZ` names. See `docs/fuzzing.md`.

#![no_main]

libfuzzer_sys::fuzz_target!(init: tactum_fuzz::chosen(), |input: &[u8]| {
    (tactum_fuzz::chosen().run)(input);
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
