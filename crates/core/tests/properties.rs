use proptest::prelude::*;
use tactum_core::histogram::Histogram;
use tactum_core::{Bytes, CpuSet, Nanos, Share, text};

proptest! {
    #![proptest_config(tactum_testkit::seeded(512))]

    #[test]
    fn any_text_is_read_or_refused_with_a_fix(text in "[-0-9.,]{0,45} ?(\\PC{0,4}|us|KiB|%)") {
        let errors = [
            text.parse::<Nanos>().err(),
            text.parse::<Bytes>().err(),
            text.parse::<Share>().err(),
            text.parse::<CpuSet>().err(),
        ];
        for error in errors.into_iter().flatten() {
            prop_assert!(error.to_string().contains("\nfix: "));
        }
    }

    #[test]
    fn decimals_are_read_exactly(nanos in 0i64..1 << 58) {
        let text = format!("{}.{:09} s", nanos / 1_000_000_000, nanos % 1_000_000_000);
        prop_assert_eq!(text.parse(), Ok(Nanos(nanos)));
    }

    #[test]
    fn a_printed_time_reads_back_within_its_rounding(nanos in 0i64..59_000_000_000) {
        let read: Nanos = Nanos(nanos).to_string().parse().unwrap();
        prop_assert!((read.0 - nanos).abs() * 200 <= nanos);
    }

    #[test]
    fn cpu_lists_survive_printing(cpus in prop::collection::vec(0usize..40, 0..30)) {
        let cpus: CpuSet = cpus.into_iter().collect();
        prop_assert_eq!(cpus.to_string().parse(), Ok(cpus));
    }

    #[test]
    fn any_bytes_decode_to_unix_lines(bytes in prop::collection::vec(any::<u8>(), 0..64)) {
        prop_assert!(!text::decode(&bytes).contains('\r'));
    }

    #[test]
    fn every_sample_lies_in_the_bucket_of_its_rank(
        mut samples in prop::collection::vec((any::<i64>(), 0..64).prop_map(|(n, s)| n >> s), 1..50),
    ) {
        let mut histogram = Histogram::default();
        samples.iter().for_each(|&sample| histogram.record(Nanos(sample)));
        samples.sort_unstable();
        let buckets = histogram.reader().read().buckets;
        let ranks: Vec<_> = buckets.iter().flat_map(|b| (0..b.2).map(|_| b.0..=b.1)).collect();
        prop_assert_eq!(ranks.len(), samples.len());
        for (bucket, sample) in ranks.iter().zip(samples) {
            prop_assert!(bucket.contains(&Nanos(sample)));
        }
    }
}
