use serde_json::Value;
use tactum_testkit::{eventually, need_program, need_root};

use crate::support::{Place, Running, list, number, processes_in, run};

#[test]
fn a_result_accounts_for_every_cycle_under_every_wait() {
    let place = Place::new();
    for wait in ["sleep", "hybrid", "spin"] {
        let result =
            place.result(&format!("latency --cycle 250µs --cycles 400 --wait {wait} --out {wait}"));
        assert_eq!(result, place.stored(wait));
        assert_eq!((&result["format"], &result["verdict"]), (&1.into(), &"measured".into()));
        let [run] = list(&result["runs"]) else { panic!("not one run") };
        assert_eq!(
            (&run["workload"], &run["status"], &run["load"]),
            (&"timer".into(), &"complete".into(), &"idle".into())
        );
        assert!(result["hosts"][run["host"].as_str().unwrap()]["kernel"].is_string());
        assert_eq!(number(&run["cycles"]) + number(&run["missed"]), 400);
        assert_eq!(run["counters"]["allocations"], 0);
        assert_eq!(run["counters"]["page_faults"], 0);
        for name in ["lateness", "wakeup"] {
            let series = &run["series"][name];
            let binned: i64 =
                list(&series["histogram"]).iter().map(|bucket| number(&bucket[2])).sum();
            assert_eq!([number(&series["count"]), binned], [number(&run["cycles"]); 2]);
            let figures = ["min_ns", "p50_ns", "p99_ns", "p999_ns", "max_ns"]
                .map(|figure| number(&series[figure]));
            assert!(figures.is_sorted() && figures[0] >= 0, "{figures:?}");
            let worst = list(&series["timeline"]["max_ns"]).iter().filter_map(Value::as_i64).max();
            assert_eq!(worst, Some(figures[4]));
        }
        let totalled: i64 = list(&run["causes"]).iter().map(|cause| number(&cause["count"])).sum();
        assert_eq!(totalled, number(&run["counters"]["spikes"]));
    }
}

#[test]
fn a_budget_decides_the_exit_status_and_the_result_is_written_either_way() {
    let place = Place::new();
    assert_eq!(place.result("latency --cycles 50 --budget 1h")["verdict"], "pass");
    let missed =
        place.run("latency --cycles 50 --wait sleep --budget 1ns --out missed").expect_status(1);
    assert!(missed.stdout.starts_with("This takes about 25 ms"), "{}", missed.stdout);
    assert!(missed.stdout.contains("FAIL") && !missed.stdout.contains('\x1b'));
    let result = place.stored("missed");
    let check = &result["runs"][0]["checks"][0];
    assert_eq!((&result["verdict"], &check["passed"]), (&"fail".into(), &false.into()));
    assert_eq!(check["measured"], result["runs"][0]["series"]["lateness"]["max_ns"]);
    assert!(place.read("missed/report.html").contains("--budget 1ns"));
}

#[test]
fn an_ordinary_user_gets_a_result_that_says_what_was_refused() {
    let place = Place::of_ordinary_user();
    // Some users are allowed real-time priorities; this one is not.
    let finished = run(&mut place
        .under(&["sh", "-c", "ulimit -r 0; exec \"$0\" \"$@\""], "latency --cycles 200 --out out"));
    assert!(finished.expect_status(0).stdout.contains("fix: run as root"));
    let result = place.stored("out");
    let run = &result["runs"][0];
    assert_eq!((&run["realtime"], &run["settings"]["policy"]), (&false.into(), &"other".into()));
    assert!(run["limitations"].to_string().contains("RLIMIT_RTPRIO"));
    assert!(result["summary"]["headline"].as_str().unwrap().contains("not in real time"));
}

#[test]
fn all_cpus_run_together_and_one_is_never_taken_for_spinning() {
    let result = Place::new().result("latency --cpu all --wait spin --duration 100ms --trace off");
    let runs = list(&result["runs"]);
    assert!(runs.iter().all(|run| run["group"] == runs[0]["group"]));
    assert!(runs.windows(2).all(|pair| number(&pair[0]["cpu"]) < number(&pair[1]["cpu"])));
    assert!(runs.iter().any(|run| run["realtime"] == false));
}

#[test]
fn a_second_process_does_not_get_the_last_cpu_either() {
    if !need_root() || !need_program("taskset") {
        return;
    }
    let place = Place::new();
    // Both stay on two CPUs, and the second is short, so a failure does not hang the machine.
    let on_two_cpus = |arguments| place.under(&["taskset", "-c", "0,1"], arguments);
    let mut first = Running::start(&mut on_two_cpus(
        "latency --cpu 1 --wait spin --duration 20s --trace off --out first",
    ));
    place.await_checkpoint("first");
    let second =
        run(&mut on_two_cpus("latency --cpu 0 --wait spin --duration 20ms --trace off --json"))
            .json();
    let third = run(&mut on_two_cpus("latency --cpu 1 --duration 20ms --trace off"));
    first.signal("TERM");
    first.finish().expect_status(0);
    assert!(third.expect_status(3).stderr.contains("another tactum keeps CPU 1 busy"));
    assert_eq!(place.stored("first")["runs"][0]["realtime"], true);
    assert_eq!(second["runs"][0]["realtime"], false);
    assert!(second["runs"][0]["limitations"].to_string().contains("might never sleep"));
}

#[test]
fn work_is_judged_against_the_cycle() {
    let place = Place::new();
    let fits = place.result("latency --cycle 2s --cycles 1 --work 100us --working-set 1MiB");
    assert_eq!(fits["verdict"], "pass");
    assert!(number(&fits["runs"][0]["series"]["execution"]["min_ns"]) > 10_000);

    let overruns =
        place.run("latency --cycle 1ms --cycles 40 --work 10ms --json").expect_status(1).json();
    let run = &overruns["runs"][0];
    assert_eq!(run["checks"][0]["name"], "worst completion");
    assert!(number(&run["missed"]) > 20);
}

#[test]
fn the_search_ends_on_a_confirmed_cycle_or_fails() {
    let place = Place::new();
    let result = place.result("latency --find-cycle --miss-rate 99% --duration 30ms --trace off");
    let search = &result["searches"][0];
    let last = list(&search["trials"]).last().unwrap();
    assert_eq!((&last["cycle_ns"], &last["held"]), (&search["cycle_ns"], &true.into()));
    assert_eq!(list(&search["trials"]).len(), list(&result["runs"]).len());

    let hopeless = "latency --find-cycle --cycle 20us --wait sleep --budget 1ns --duration 20ms --trace off --json";
    assert!(place.run(hopeless).expect_status(1).json()["searches"][0]["cycle_ns"].is_null());
}

#[test]
fn a_signal_ends_the_run_early_and_keeps_the_result() {
    let place = Place::new();
    for signal in ["INT", "TERM"] {
        let mut running = place
            .start(&format!("latency --duration 1h --budget 1h --load idle,cpu --out {signal}"));
        assert!(running.first_line().starts_with("This takes about 2 h"));
        place.await_checkpoint(signal);
        running.signal(signal);
        running.finish().expect_status(0);
        let result = place.stored(signal);
        let [run] = list(&result["runs"]) else { panic!("the second run was started") };
        assert_eq!(
            (&run["status"], &result["verdict"]),
            (&"interrupted".into(), &"measured".into())
        );
        assert!(number(&run["cycles"]) > 0 && place.path(signal).join("report.html").exists());
    }
}

#[test]
fn a_killed_run_leaves_a_readable_checkpoint_and_no_process() {
    let place = Place::new();
    let running = place.start("latency --duration 1h --load cpu+disk --out out");
    place.await_checkpoint("out");
    assert!(processes_in(&place.path("")) > 1);
    running.signal("KILL");
    eventually("its children have gone", || processes_in(&place.path("")) == 0);
    assert_eq!(std::fs::read_dir(place.path("out")).unwrap().count(), 1);
    assert_eq!(place.stored("out")["unfinished"], true);
    assert!(place.run("report out").expect_status(0).stdout.contains("interrupted"));
}

#[test]
fn strace_sees_the_cycle_do_nothing_but_sleep() {
    if !need_program("strace") {
        return;
    }
    let place = Place::new();
    let arguments = "latency --cycle 2ms --cycles 300 --spike 0ns --policy other";
    run(&mut place.under(&["strace", "-ff", "-o", "calls"], arguments)).expect_status(0);
    let logs = std::fs::read_dir(place.path(""))
        .unwrap()
        .filter_map(|log| std::fs::read_to_string(log.ok()?.path()).ok());
    let log = logs.into_iter().find(|log| log.contains("\"tactum-rt0\")")).unwrap();
    // The thread reads its usage just before the first cycle and just after the last.
    let cycle: Vec<_> = log.split("getrusage(").nth(1).unwrap().lines().skip(1).collect();
    let sleeps = cycle
        .iter()
        .filter(|call| call.starts_with("clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME"));
    assert!(sleeps.count() > 0);
    let harmless = ["clock_nanosleep(", "clock_gettime(", "getcpu("];
    let others: Vec<_> =
        cycle.iter().filter(|call| !harmless.iter().any(|name| call.starts_with(name))).collect();
    assert!(others.is_empty(), "{others:?}");
}
