//! Which key sets which field, in the order in which RTC-Testbench lists them.

use super::setting::{self, Setting, cpu, flag, host, integer, line, optional_line, port};
use super::setting::{priority, time};
use super::{Class, Kind, Scenario};

pub type Keys<'a> = Vec<(&'static str, Box<dyn Setting + 'a>)>;

pub const MAX_FRAMES_PER_CYCLE: u32 = 65_536;

pub fn global(scenario: &mut Scenario) -> Keys<'_> {
    let Scenario { log, debug, histogram, mqtt, json, .. } = scenario;
    vec![
        ("ApplicationClockId", setting::clock(&mut scenario.clock)),
        ("ApplicationBaseCycleTimeNS", time(&mut scenario.cycle)),
        ("ApplicationBaseStartTimeNS", setting::start(&mut scenario.start_time)),
        ("ApplicationBaseStartOffsetNS", time(&mut scenario.start_offset)),
        ("ApplicationTxBaseOffsetNS", time(&mut scenario.tx_offset)),
        ("ApplicationRxBaseOffsetNS", time(&mut scenario.rx_offset)),
        ("ApplicationXdpProgram", line(&mut scenario.xdp_program)),
        ("LogThreadPriority", priority(&mut log.thread.priority)),
        ("LogThreadCpu", cpu(&mut log.thread.cpu)),
        ("LogFile", setting::path(&mut log.file)),
        ("LogLevel", setting::level(&mut log.level)),
        ("DebugStopTraceOnOutlier", flag(&mut debug.stop_trace_on_outlier)),
        ("DebugStopTraceOnError", flag(&mut debug.stop_trace_on_error)),
        ("DebugMonitorMode", flag(&mut debug.monitor_mode)),
        ("DebugMonitorDestination", setting::mac(&mut debug.monitor_destination)),
        ("StatsHistogramEnabled", flag(&mut histogram.enabled)),
        ("StatsHistogramMinimumNS", time(&mut histogram.minimum)),
        ("StatsHistogramMaximumNS", time(&mut histogram.maximum)),
        ("StatsHistogramFile", setting::path(&mut histogram.file)),
        ("StatsCollectionIntervalNS", time(&mut scenario.stats_interval)),
        ("LogMqtt", flag(&mut mqtt.enabled)),
        ("LogMqttThreadPriority", priority(&mut mqtt.thread.priority)),
        ("LogMqttThreadCpu", cpu(&mut mqtt.thread.cpu)),
        ("LogMqttBrokerIP", host(&mut mqtt.host)),
        ("LogMqttBrokerPort", port(&mut mqtt.port)),
        ("LogMqttKeepAliveSecs", integer(&mut mqtt.keep_alive_secs, 0..=u16::MAX)),
        ("LogMqttMeasurementName", line(&mut mqtt.measurement)),
        ("LogJson", flag(&mut json.enabled)),
        ("LogJsonThreadPriority", priority(&mut json.thread.priority)),
        ("LogJsonThreadCpu", cpu(&mut json.thread.cpu)),
        ("LogJsonHost", host(&mut json.host)),
        ("LogJsonPort", port(&mut json.port)),
        ("LogJsonMeasurementName", line(&mut json.measurement)),
    ]
}

/// The keys of this class's kind, without the kind's name in front.
pub fn class<'a>(class: &'a mut Class, enabled: &'a mut bool) -> Keys<'a> {
    let Class { kind, xdp, threads, udp, security, workload, .. } = class;
    let mut keys = vec![("Enabled", flag(enabled))];
    if kind.can_use_xdp() {
        keys.extend([
            ("XdpEnabled", flag(&mut xdp.enabled)),
            ("XdpSkbMode", flag(&mut xdp.generic)),
            ("XdpZcMode", flag(&mut xdp.zero_copy)),
            ("XdpWakeupMode", flag(&mut xdp.need_wakeup)),
            ("XdpBusyPollMode", flag(&mut xdp.busy_poll)),
            ("TxTimeStampEnabled", flag(&mut class.hardware_tx_stamps)),
        ]);
    }
    if kind.can_set_launch_time() {
        keys.push(("TxTimeEnabled", flag(&mut class.launch_time)));
        keys.push(("TxTimeOffsetNS", time(&mut class.launch_offset)));
    }
    keys.extend([
        ("IgnoreRxErrors", flag(&mut class.ignore_rx_errors)),
        // IEEE 802.1Q reserves 4095, and switches drop such frames.
        ("Vid", integer(&mut class.vid, 0..=4094)),
        ("Pcp", integer(&mut class.pcp, 0..=7)),
        ("NumFramesPerCycle", integer(&mut class.frames_per_cycle, 0..=MAX_FRAMES_PER_CYCLE)),
        ("PayloadPattern", setting::pattern(&mut class.pattern)),
        ("FrameLength", integer(&mut class.frame_length, 1..=Class::MAX_FRAME_LENGTH)),
        ("RxQueue", integer(&mut class.rx_queue, 0..=65_535)),
        ("TxQueue", integer(&mut class.tx_queue, 0..=65_535)),
        ("SocketPriority", integer(&mut class.socket_priority, 0..=u8::MAX)),
        ("TxThreadPriority", priority(&mut threads.tx.priority)),
        ("RxThreadPriority", priority(&mut threads.rx.priority)),
        ("TxThreadCpu", cpu(&mut threads.tx.cpu)),
        ("RxThreadCpu", cpu(&mut threads.rx.cpu)),
        ("Interface", setting::interface(&mut class.interface)),
    ]);
    if kind.is_burst() {
        keys.push(("BurstPeriodNS", time(&mut class.burst_period)));
    }
    if kind.is_udp() {
        keys.push(("Destination", host(&mut udp.destination)));
        keys.push(("Source", host(&mut udp.source)));
        keys.push(("Port", port(&mut udp.port)));
    } else {
        keys.push(("Destination", setting::mac(&mut class.destination)));
    }
    if *kind == Kind::GenericL2 {
        keys.push(("Name", setting::class_name(&mut class.name)));
        keys.push(("EtherType", setting::ether_type(&mut class.ether_type)));
        keys.push(("ProtocolType", setting::protocol(&mut class.protocol)));
    }
    if kind.can_secure() {
        keys.extend([
            ("SecurityMode", setting::mode(&mut security.mode)),
            ("SecurityAlgorithm", setting::cipher(&mut security.cipher)),
            ("SecurityKey", setting::secret(&mut security.key)),
            ("SecurityIvPrefix", setting::secret(&mut security.iv_prefix)),
        ]);
    }
    if kind.can_run_workload() {
        keys.extend([
            ("RxWorkloadEnabled", flag(&mut workload.enabled)),
            ("RxWorkloadPrewarm", flag(&mut workload.prewarm)),
            ("RxWorkloadSkipCount", integer(&mut workload.skip_count, 0..=u64::MAX)),
            ("RxWorkloadFile", setting::optional_path(&mut workload.file)),
            ("RxWorkloadSetupFunction", optional_line(&mut workload.setup_function)),
            ("RxWorkloadSetupArguments", optional_line(&mut workload.setup_arguments)),
            ("RxWorkloadTeardownFunction", optional_line(&mut workload.teardown_function)),
            ("RxWorkloadFunction", optional_line(&mut workload.function)),
            ("RxWorkloadArguments", optional_line(&mut workload.arguments)),
            ("RxWorkloadThreadCpu", setting::cpus(&mut workload.cpus)),
            ("RxWorkloadThreadPriority", priority(&mut workload.priority)),
        ]);
    }
    keys
}

/// A key of an earlier release of RTC-Testbench.
pub enum Former {
    Renamed(String),
    /// It has no effect, for this reason.
    Dropped(&'static str),
}

pub fn former(key: &str) -> Option<Former> {
    let renamed = |key: &str| Some(Former::Renamed(key.into()));
    match key {
        "DebugStopTraceOnRtt" => return renamed("DebugStopTraceOnOutlier"),
        "LogThreadPeriodNS" | "LogViaMQTTThreadPeriodNS" => {
            return renamed("StatsCollectionIntervalNS");
        }
        "LlldEnabled" => return renamed("LldpEnabled"),
        "DebugStopTraceRttLimitNS" => {
            return Some(Former::Dropped("`DebugStopTraceOnOutlier` stops at two cycles"));
        }
        _ => {}
    }
    if let Some(rest) = key.strip_prefix("LogViaMQTT") {
        return renamed(&format!("LogMqtt{rest}"));
    }
    match split(key)? {
        (kind, "TxEnabled" | "RxEnabled") => renamed(&format!("{kind}Enabled")),
        (_, "TxGenEnabled") => Some(Former::Dropped("the reference generates, the mirror returns")),
        _ => None,
    }
}

/// A class key's kind and the rest of its name.
pub fn split(key: &str) -> Option<(Kind, &str)> {
    Kind::ALL.into_iter().find_map(|kind| Some((kind, key.strip_prefix(kind.name())?)))
}

impl Scenario {
    /// Each global key with its value as RTC-Testbench shows it.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        shown(global(&mut Self { classes: Vec::new(), ..self.clone() }))
    }
}

impl Class {
    /// Each key of this kind, without the kind's name, and its value. Secrets are hidden.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        shown(class(&mut self.clone(), &mut true))
    }
}

fn shown(keys: Keys) -> Vec<(&'static str, String)> {
    keys.into_iter().map(|(key, setting)| (key, setting.show())).collect()
}
