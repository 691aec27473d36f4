//! Against a real ptp4l, which runs free.

use std::process::Command;

use tactum_testkit::{need_program, need_root};

use super::{VETH, in_namespace, json};
use crate::support::{Place, TACTUM, number, run};

/// A grandmaster on `b` that is not ours, and quick to elect itself.
pub const GRANDMASTER: &str = "ptp4l -i b -2 -P -S --transportSpecific 1 --ptp_dst_mac 01:80:C2:00:00:0E \
    --follow_up_info 1 --assume_two_step 1 --logSyncInterval -3 --logAnnounceInterval -1 --priority1 1 \
    --utc_offset 36 --tx_timestamp_timeout 500 --free_running 1 --uds_address $PWD/master -q";

#[test]
fn our_ptp4l_follows_another_and_both_ends_see_the_offset() {
    let place = Place::new();
    let script = format!(
        "{GRANDMASTER} &
        $tactum tsn time -i a --ptp run --ptp-tolerance 1s --duration 5s --json >ours 2>log &
        ours=$!
        until grep -q 'PTP on a' log; do sleep 0.1; done
        grep CapPrm /proc/$(cut -d' ' -f1 /proc/$ours/task/$ours/children)/status >capabilities
        $tactum tsn time --ptp attach:master --ptp-tolerance 1s --duration 500ms --json >theirs
        pmc -u -b 0 -t 1 -i $PWD/pmc -s $PWD/master 'GET DEFAULT_DATA_SET' >identity
        wait $ours
        cat /proc/[0-9]*/comm >left"
    );
    if !need_program("ptp4l") || !in_namespace(&place, &script) {
        return;
    }
    let (ours, theirs) = (json(&place, "ours"), json(&place, "theirs"));
    for (end, mode, state) in
        [(&ours, "free-running", "UNCALIBRATED"), (&theirs, "attached", "MASTER")]
    {
        let settings = &end["settings"];
        assert_eq!((&settings["ptp"], &settings["ptp_port_state"]), (&mode.into(), &state.into()));
        assert!(place.read("identity").contains(settings["ptp_grandmaster"].as_str().unwrap()));
        assert_eq!((&settings["ptp_utc_offset"], &settings["ptm"]), (&36.into(), &"absent".into()));
        assert!(end["as_capable"] == true && end["synchronised"] == true, "{end:#}");
    }
    assert!(number(&ours["series"]["ptp.offset"]["count"]) > 5 && ours["path_delay_ns"] != 0);
    assert!(number(&theirs["series"]["ptp.offset"]["count"]) > 0);
    let capabilities = u64::from_str_radix(place.read("capabilities")[7..].trim(), 16).unwrap();
    let (sys_time, net_raw) = (1 << 25, 1 << 13);
    assert_eq!(capabilities & (sys_time | net_raw), net_raw);
    assert_eq!(place.read("left").matches("ptp4l").count(), 1);
}

#[test]
fn a_follower_without_announce_messages_is_measured() {
    let place = Place::new();
    let profile = "-2 -P -S --transportSpecific 1 --ptp_dst_mac 01:80:C2:00:00:0E --BMCA noop \
        --inhibit_announce 1 --asCapable true --logSyncInterval -3 --tx_timestamp_timeout 500 \
        --free_running 1 -q";
    let script = format!(
        "ptp4l -i b {profile} --masterOnly 1 --uds_address $PWD/master &
        ptp4l -i a {profile} --slaveOnly 1 --ignore_source_id 1 --uds_address $PWD/follower &
        until [ -S follower ]; do sleep 0.1; done
        $tactum tsn time --ptp attach:follower --ptp-tolerance 1s --duration 500ms --json >ours"
    );
    if need_program("ptp4l") && in_namespace(&place, &script) {
        assert!(number(&json(&place, "ours")["series"]["ptp.offset"]["count"]) > 0);
    }
}

/// The user namespace of the other tests has no second user.
#[test]
fn a_ptp4l_that_is_not_root_can_answer_whatever_our_umask() {
    if !need_root() || !["ptp4l", "setpriv", "unshare", "ip"].into_iter().all(need_program) {
        return;
    }
    let place = Place::new();
    // A busy machine may keep the first answers back for too long.
    let script = format!(
        "{VETH}
        chmod 777 .
        setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps +net_raw,+net_admin \
            --ambient-caps +net_raw,+net_admin --bounding-set -sys_time \
            ptp4l -i a -2 -P -S --transportSpecific 1 --free_running 1 --uds_address $PWD/its -q &
        umask 077
        until $tactum tsn time --ptp attach:its --ptp-timeout 1ns 2>&1 | grep 'have not locked'
        do sleep 0.05; done"
    );
    let mut unshare = Command::new("unshare");
    unshare.args(["-npf", "--kill-child", "timeout", "60", "sh", "-ec", &script]);
    let said = run(unshare.env("tactum", TACTUM).current_dir(place.path(""))).expect_status(0);
    assert!(said.stdout.contains("no gPTP neighbour answers on a"), "{}", said.stdout);
}

#[test]
fn a_wait_says_what_it_is_for_and_ptp4l_dies_with_us() {
    let place = Place::new();
    let script = "export TMPDIR=$PWD
        $tactum tsn time -i a --ptp run --ptp-timeout 500ms 2>alone || echo $? >>alone
        $tactum tsn time --ptp attach:nothing 2>absent || echo $? >>absent
        $tactum tsn time -i a --ptp run >log &
        until grep -q Waiting log; do sleep 0.05; done
        kill -KILL $!
        while grep -qs '(ptp4l) [^Z]' /proc/[0-9]*/stat; do sleep 0.05; done";
    if !need_program("ptp4l") || !in_namespace(&place, script) {
        return;
    }
    for (file, words) in
        [("alone", "no gPTP neighbour answers on a"), ("absent", "the ptp4l at nothing")]
    {
        let said = place.read(file);
        assert!(said.contains(words) && said.ends_with("\n3\n"), "{said}");
    }
}

#[test]
fn a_ptp4l_with_a_read_only_socket_is_kept_from_the_systems() {
    let place = Place::new();
    // It takes every option, and shows what it was configured with.
    place.write("ptp4l", "#!/bin/sh\n[ \"$1\" != -f ] || cp \"$2\" configuration\n");
    let script = "chmod +x ptp4l
        PATH=$PWD:$PATH TMPDIR=$PWD $tactum tsn time -i a --ptp run 2>said || [ $? = 3 ]";
    if in_namespace(&place, script) {
        let own = format!("uds_ro_address {}tactum-ptp-", place.path("").display());
        assert!(place.read("configuration").contains(&own), "{}", place.read("said"));
    }
}

#[test]
fn one_way_times_are_reported_only_while_the_clocks_are_measured_to_agree() {
    let place = Place::new();
    let scenario = "ApplicationBaseCycleTimeNS: 20ms\nApplicationTxBaseOffsetNS: 15ms
RtcEnabled: true\nRtcXdpEnabled: false\nRtcDestination: ff:ff:ff:ff:ff:ff\n";
    place.write("s.yaml", scenario);
    // No two software timestamps agree to a nanosecond for long.
    let script = "flags='-c s.yaml --ptp run --wait sleep --trace off'
        $tactum tsn mirror $flags -i b --ptp-tolerance 1ns --out mirror &
        $tactum tsn reference $flags -i a --ptp-tolerance 1s --duration 2s --out reference || [ $? = 1 ]
        kill $!; wait";
    if !need_program("ptp4l") || !in_namespace(&place, script) {
        return;
    }
    for (end, trusted) in [("reference", true), ("mirror", false)] {
        let run = &place.stored(end)["runs"][0];
        assert!(number(&run["counters"]["received"]) > 0, "{run:#}");
        assert!(number(&run["series"]["ptp.offset"]["count"]) > 0);
        assert_eq!(run["settings"]["clocks_agree"], trusted, "{}", run["limitations"]);
        assert_eq!(run["series"]["Rtc.one_way"].is_object(), trusted);
        assert_eq!(run["limitations"].to_string().contains("more than 1 ns"), !trusted);
    }
}
