use crate::support::Place;

#[test]
fn bad_input_is_refused_with_cause_and_fix_before_anything_starts() {
    let place = Place::of_ordinary_user();
    place.write("prose.txt", "Dear Sir or Madam,\nplease find attached\n");
    place.write("cut.json", "{ \"format\": 1, \"verdict\": \"pass\", \"hosts\": {");
    place.write("cut.hist", "# Histogram\n000000 000000\n000001 0000");
    let before = std::fs::read_dir(place.path("")).unwrap().count();
    let cases = [
        ("latency --cycle 500", 2, "500us"),
        ("latency --cycle 0ms", 2, "1 µs"),
        ("latency --cycle -1ms", 2, "negative"),
        ("qualify --duration 10", 2, "has no unit"),
        ("qualify --budget 0,1ms", 2, "0.1ms"),
        ("latency --cycle 1s --duration 1ms", 2, "shorter than one cycle"),
        ("latency --cycles 1e6", 2, "digits"),
        ("latency --cycles 18446744073709551615", 2, "ten years"),
        ("latency --cpu 8000", 3, "CPU 8000"),
        ("audit --cpu 8000", 3, "choose from"),
        ("latency --cpu one", 2, "list of CPUs"),
        ("latency --priority 100", 2, "1 to 99"),
        ("latency --policy other --priority 5", 2, "no priority"),
        ("latency --policy deadline --wait spin", 2, "--wait hybrid"),
        ("latency --load disc", 2, "disk"),
        ("latency --load usb:/dev/null", 2, "/dev/null"),
        ("latency --work 1h", 2, "too long"),
        ("latency --work 1us --working-set 1024GiB", 3, "free"),
        ("latency --out /proc/tactum", 2, "/proc/tactum"),
        ("latency --out prose.txt", 2, "prose.txt"),
        ("audit --root nowhere", 2, "nowhere"),
        ("import prose.txt", 2, "prose.txt"),
        ("import cut.hist", 2, "cut.hist"),
        ("import absent.hist", 2, "absent.hist"),
        ("report cut.json", 2, "cut.json:1"),
        ("compare prose.txt cut.json", 2, "prose.txt"),
    ];
    for (arguments, status, expected) in cases {
        let refused = place.run(arguments).expect_status(status);
        assert!(
            refused.stderr.contains(expected) && refused.stderr.contains("fix: "),
            "{arguments}: {}",
            refused.stderr
        );
        assert_eq!(refused.stdout, "", "{arguments}");
    }
    assert_eq!(std::fs::read_dir(place.path("")).unwrap().count(), before);
}

#[test]
fn a_result_is_replaced_only_on_request() {
    let place = Place::new();
    let first = place.result("latency --cycles 5 --out out");
    assert!(place.run("latency --cycles 6 --out out").expect_status(2).stderr.contains("--force"));
    assert_eq!(place.stored("out"), first);
    assert_ne!(place.result("latency --cycles 6 --out out --force"), first);
}
