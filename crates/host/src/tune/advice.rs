//! What a plan cannot do by itself: boot parameters, and findings that need the user.

use tactum_results::Standing;

use super::Draft;
use crate::audit::{self, Target};
use crate::facts::is_preempt_rt;

/// These would undo or defeat the plan.
const FOR_THE_USER: [&str; 3] = ["irqbalance", "smt", "irq-shared"];

pub(super) fn add(draft: &mut Draft) {
    let (machine, cpus) = (draft.machine, &draft.request.cpus);
    if cpus.contains(0) {
        draft.note("Some kernel work cannot leave CPU 0. Another CPU would be quieter.");
    }
    let target =
        Target { cpus: cpus.clone(), priority: tactum_rt::Placement::PRIORITY, budget: None };
    let findings = audit::run(machine, &target);
    let found = |id: &str| findings.iter().find(|finding| finding.id == id);
    for finding in FOR_THE_USER.into_iter().filter_map(found) {
        if finding.status <= Standing::Warn {
            draft.note(format!("{}: {}. Fix: {}.", finding.title, finding.found, finding.fix));
        }
    }

    let lacks = |id| found(id).is_none_or(|finding| finding.status != Standing::Good);
    let at_boot = super::processor::isolated_at_boot(machine);
    // Each of these replaces the one in use, so it names those CPUs too.
    let all = cpus.union(&at_boot);
    let is_rt = machine.read("/proc/sys/kernel/version").is_ok_and(|build| is_preempt_rt(&build));
    let parameters = [
        (all != at_boot, format!("isolcpus=managed_irq,domain,{all}")),
        (true, format!("irqaffinity={}", draft.plan.housekeeping)),
        (lacks("rcu-offload"), format!("rcu_nocbs={all}")),
        (lacks("nohz-full"), format!("nohz_full={all}")),
        (lacks("skew-tick"), "skew_tick=1".into()),
        (!is_rt, "preempt=full".into()),
        (!is_rt, "threadirqs".into()),
    ];
    let line = machine.read("/proc/cmdline").unwrap_or_default();
    let is_new = |parameter: &String| line.split_whitespace().all(|given| given != parameter);
    let due = parameters.into_iter().filter_map(|(due, parameter)| due.then_some(parameter));
    draft.plan.boot_parameters = due.filter(is_new).collect();
}
