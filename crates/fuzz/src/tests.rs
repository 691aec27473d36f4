//! The fuzz targets still get past their parsers.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::{Seeds, TARGETS};

#[test]
fn every_target_uses_a_seed_and_survives_all_of_them_whole_and_cut() {
    // The servers would outlive a panic in one of their threads.
    static PANICKED: AtomicBool = AtomicBool::new(false);
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        PANICKED.store(true, SeqCst);
        report(panic);
    }));
    let mut unused = Vec::new();
    for target in TARGETS {
        let mut used = 0;
        for seed in (target.seeds)(&Seeds { samples: None }) {
            used += usize::from((target.run)(&seed));
            (target.run)(&seed[..seed.len() / 2]);
        }
        println!("{}: {used} seeds used", target.name);
        assert!(!PANICKED.load(SeqCst), "a thread of {} panicked", target.name);
        unused.extend((used == 0).then_some(target.name));
    }
    assert!(unused.is_empty(), "these refuse all their seeds: {unused:?}");
}

#[test]
fn a_refusal_quotes_no_control_character_of_a_converter_or_a_record() {
    use crate::host::{iio, iio_seeds, record_seeds, tuning_record};
    let seeds = crate::Seeds { samples: None };
    let spoiled = |seed: &[u8], word: &str| {
        String::from_utf8_lossy(seed).replace(word, &format!("{word}\u{7f}")).into_bytes()
    };
    assert!(!iio(&spoiled(&iio_seeds(&seeds)[1], "le:u10")));
    assert!(!tuning_record(&spoiled(&record_seeds(&seeds)[0], "file")));
}

#[test]
fn a_change_of_words_gets_past_the_syntax_often() {
    let target = TARGETS.iter().find(|target| target.name == "plan").unwrap();
    let vocabulary = crate::Vocabulary::of(target, &Seeds { samples: None });
    let plan = crate::seeds::example("plans/quick.yaml");
    let changed = (0..100).filter_map(|seed| vocabulary.mutate(&plan, seed));
    let read = changed.filter(|new| *new != plan && (target.run)(new)).count();
    assert!(read >= 10, "{read}");
    assert_eq!(vocabulary.mutate(b"a\0", 0), None);
}
