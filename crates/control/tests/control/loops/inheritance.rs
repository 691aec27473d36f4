//! How a drive's safe values reach its device.

use tactum_control::describe::summary;

use super::read;

fn drive(target: &str, more: &str) -> String {
    format!(
        "cycle: 1ms
devices:
  servo: {{ type: simulated-drive, control: axis.control, target_position: {target}{more} }}
blocks:
  axis: {{ type: cia402, status: servo.status, position: servo.position, max_velocity: 10 }}
  geared: {{ type: gain, input: axis.target_position, gain: 2 }}
  late: {{ type: delay, input: geared }}
"
    )
}

#[test]
fn a_target_that_goes_through_a_block_or_a_list_needs_a_safe_value_of_its_own() {
    let listed = drive("axis.target_position", "")
        .replace("blocks:", "  dac: { type: sim-dac, input: [0, axis.target_position] }\nblocks:");
    let [geared, late] = ["{ from: geared, scale: 1 }", "{ from: late, scale: 1 }"];
    for text in [drive(geared, ""), drive(late, ""), drive(geared, ", safe: 0"), listed] {
        let errors = read(&text).err().unwrap();
        assert!(errors.contains("the safe value of `axis.target_position` does not"), "{errors}");
    }
    let warnings = |safe| {
        let target = format!("{{ from: geared, scale: 1, safe: {safe} }}");
        read(&drive(&target, "")).unwrap().warnings.to_string()
    };
    assert_eq!(warnings("hold"), "");
    assert!(warnings("0").contains("going there is a move"));
}

#[test]
fn a_safe_value_for_the_whole_device_does_not_replace_the_quick_stop() {
    for safe in [", safe: hold", ", safe: 0"] {
        let lines = summary(&read(&drive("axis.target_position", safe)).unwrap()).join("\n");
        assert!(lines.contains("(safe: 2)") && lines.contains("follows servo.position"), "{lines}");
    }
}
