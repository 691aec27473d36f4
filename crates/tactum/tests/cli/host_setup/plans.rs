use tactum_testkit::{need_program, workspace};

use super::{in_namespace, json};
use crate::support::{Place, list};

#[test]
fn every_example_of_gates_fits_its_scenario() {
    let place = Place::new();
    std::os::unix::fs::symlink(workspace().join("examples/tsn"), place.path("tsn")).unwrap();
    for entry in std::fs::read_dir(place.path("tsn/gates")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap().replace(".yaml", "");
        let files = match place.path(&format!("tsn/{name}")).is_dir() {
            true => ["profinet", "opcua-1", "opcua-2", "avtp"]
                .map(|it| format!("tsn/{name}/{it}-reference.yaml"))
                .join(" "),
            false => format!("tsn/{name}-reference.yaml"),
        };
        let arguments = format!("{files} --gates tsn/gates/{name}.yaml");
        let planned =
            place.run(&format!("tsn setup {arguments} -i absent0 --json")).expect_status(0);
        assert!(!planned.stderr.contains("warning"), "{}", planned.stderr);
        let plan = planned.json();
        assert_eq!((&plan["present"], &plan["applied"]), (&false.into(), &().into()));
        assert!(list(&plan["steps"]).iter().any(|step| step["title"] == "Gates"));

        place.run(&format!("tsn check {arguments}")).expect_status(0);
        let slow = place.run(&format!("tsn check {arguments} --link-speed 50M")).expect_status(2);
        assert!(slow.stderr.contains(&format!("tsn/gates/{name}.yaml:")), "{}", slow.stderr);
    }
}

#[test]
fn bad_files_are_status_2_and_lacking_hardware_is_3() {
    let place = Place::new();
    place.write("s.yaml", "RtcEnabled: true\nRtcInterface: absent0\n");
    place.write("wide.yaml", "RtcEnabled: true\nRtcInterface: absent0\nRtcRxQueue: 8\n");
    place.write("g.yaml", "gates:\n  - open: Rtx\n");
    for (arguments, status, words) in [
        ("s.yaml --gates g.yaml", 2, "g.yaml:2:11: error: the scenario has no class `Rtx`"),
        ("s.yaml -i ../lo", 2, "no name of an interface"),
        ("--revert --state g.yaml", 2, "not a record of changes"),
        ("wide.yaml", 3, "the scenario needs 9, and it has 8"),
        ("s.yaml --apply --state state", 3, "no network interface \"absent0\""),
    ] {
        let stderr = place.run(&format!("tsn setup {arguments}")).expect_status(status).stderr;
        assert!(stderr.contains(words) && stderr.contains("fix: "), "{stderr}");
    }
    assert!(!place.path("state").exists());
}

#[test]
fn a_plan_is_applied_and_reverted_or_else_the_kernel_is_said_to_lack_it() {
    let place = Place::new();
    place.write("s.yaml", "RtcEnabled: true\nRtcInterface: a\n");
    let script = "show() { ethtool -l a; ethtool -k a; tc qdisc show dev a; }
        ethtool -L a rx 1 tx 1; show >before
        $tactum tsn setup s.yaml >plan || :; show >planned
        status=0; $tactum tsn setup s.yaml --apply --state state --json >done || status=$?
        echo $status >status; show >applied
        $tactum tsn setup --revert --state state; show >reverted";
    if !need_program("ethtool") || !in_namespace(&place, script) {
        return;
    }
    assert!(place.read("plan").contains("ethtool -L a rx 3 tx 3"));
    for moment in ["planned", "reverted"] {
        assert_eq!(place.read(moment), place.read("before"));
    }
    if place.read("status") == "0\n" {
        assert!(place.read("applied").contains("qdisc mqprio 100:"));
    } else {
        assert_eq!(place.read("status"), "3\n");
        assert_eq!(json(&place, "done")["kernel_lacks"][0], "CONFIG_NET_SCH_MQPRIO");
        assert_eq!(place.read("applied"), place.read("before"));
    }
}
