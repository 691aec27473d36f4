//! RTC-Testbench's log, histogram file, and statistics over UDP and MQTT.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use tactum_core::{Instant, Refused};
use tactum_results::Limitation;
use tactum_serve::{Broker, Exporter, MqttPublisher, UdpSender};
use tactum_sys::signal::user_signals;
use tactum_tsn::endpoint::{Counts, Measure};
use tactum_tsn::peer::{self, Histogram, HistogramHeader, Statistics, Times, Warning};
use tactum_tsn::scenario::{LogLevel, Role, Scenario};

const EXPORT_PATIENCE: Duration = Duration::from_secs(1);

/// One end's output, over all runs of a command.
pub struct Output {
    scenario: Scenario,
    log: Option<File>,
    udp: Option<UdpSender>,
    mqtt: Option<MqttPublisher>,
    /// The real-time thread has them during a run.
    histograms: Vec<Histogram>,
    interval: Vec<Statistics>,
    cumulative: Vec<Statistics>,
    resets: u64,
    problems: Vec<Limitation>,
}

impl Output {
    /// What cannot be opened is left out, and is among the [`problems`](Self::problems).
    pub fn open(scenario: &Scenario, role: Role) -> Self {
        let Scenario { log, json, mqtt, histogram, classes, .. } = scenario;
        let mut problems = Vec::new();
        let file = File::create(&log.file)
            .map_err(|error| problems.push(unwritable(&log.file, "LogFile", &error)));
        let mut no_thread = |error: io::Error| {
            let cause = format!("cannot start exporting statistics: {error}");
            problems.push(Limitation { cause, fix: "check the limits (`ulimit -a`)".into() });
        };
        let broker = Broker {
            host: mqtt.host.clone(),
            port: mqtt.port,
            keep_alive_secs: mqtt.keep_alive_secs,
        };
        let udp =
            json.enabled.then(|| UdpSender::start(&json.host, json.port).map_err(&mut no_thread));
        let mqtt = mqtt
            .enabled
            .then(|| MqttPublisher::start(&broker, peer::MQTT_TOPIC).map_err(no_thread));
        let histograms = classes.iter().filter(|_| histogram.enabled && role == Role::Reference);
        Self {
            scenario: scenario.clone(),
            log: file.ok(),
            udp: udp.and_then(Result::ok),
            mqtt: mqtt.and_then(Result::ok),
            histograms: histograms.map(|_| Histogram::new(histogram)).collect(),
            interval: vec![Statistics::default(); classes.len()],
            cumulative: vec![Statistics::default(); classes.len()],
            resets: user_signals(),
            problems,
        }
    }

    pub fn problems(&self) -> &[Limitation] {
        &self.problems
    }

    /// For each class, up to the last interval and since the last SIGUSR1.
    pub fn statistics(&self) -> &[Statistics] {
        &self.cumulative
    }

    pub(super) fn lend_histograms(&mut self) -> Vec<Histogram> {
        std::mem::take(&mut self.histograms)
    }

    pub(super) fn add(&mut self, class: usize, [before, now]: [&Counts; 2], times: &[Times]) {
        let grown = |count: fn(&Counts) -> u64| count(now) - count(before);
        let of = |measure: Measure| times[measure as usize];
        self.interval[class].timestamp = now.last_received;
        self.interval[class].merge(&Statistics {
            sent: grown(|c| c.sent),
            received: grown(|c| c.received + c.duplicated + c.damaged + c.unauthentic),
            out_of_order_errors: grown(|c| c.sequence_errors),
            frame_id_errors: grown(|c| c.frame_id_errors),
            payload_errors: grown(|c| c.damaged - c.frame_id_errors + c.unauthentic),
            round_trip: of(Measure::RoundTrip),
            one_way: of(Measure::OneWay),
            proc_first: of(Measure::ProcFirst),
            proc_batch: of(Measure::ProcBatch),
            rx: of(Measure::Rx),
            tx: of(Measure::Tx),
            tx_stamps_missing: grown(|c| c.tx_stamps_missing),
            ..Statistics::default()
        });
    }

    pub(super) fn add_workload(&mut self, (class, thread): (usize, usize), times: &Times) {
        self.interval[class].workloads[thread].merge(times);
    }

    pub(super) fn close_interval(&mut self, at: Instant) {
        let resets = user_signals();
        if std::mem::replace(&mut self.resets, resets) != resets {
            self.cumulative.fill(Statistics::default());
        }
        let Scenario { classes, json, mqtt, .. } = &self.scenario;
        for ((class, total), interval) in
            classes.iter().zip(&mut self.cumulative).zip(&mut self.interval)
        {
            total.merge(interval);
            if let Some(udp) = &mut self.udp {
                udp.send(peer::json(&json.measurement, class, total));
            }
            if let Some(publisher) = &mut self.mqtt {
                publisher.send(peer::json(&mqtt.measurement, class, interval));
            }
            *interval = Statistics::default();
        }
        let line = peer::statistics_line(at, classes.iter().zip(&self.cumulative));
        self.write(LogLevel::Info, &line);
        self.note_export_warnings(at);
    }

    pub(super) fn warn(&mut self, at: Instant, class: usize, warning: Warning) {
        self.write(
            LogLevel::Warning,
            &peer::warning_line(at, &self.scenario.classes[class], warning),
        );
    }

    pub(super) fn log(&mut self, at: Instant, level: LogLevel, message: &str) {
        self.write(level, &peer::log_line(at, level, message));
    }

    pub(super) fn end_run(&mut self, at: Instant, histograms: Vec<Histogram>) {
        self.histograms = histograms;
        self.exporters().for_each(|exporter| _ = exporter.flush(EXPORT_PATIENCE));
        self.note_export_warnings(at);
        if self.histograms.is_empty() {
            return;
        }
        let read =
            |path: &str| std::fs::read_to_string(path).unwrap_or_default().trim_end().to_owned();
        let uname = ["ostype", "hostname", "osrelease", "version"]
            .map(|n| read(&format!("/proc/sys/kernel/{n}")));
        let kernel = format!("{} {}", uname.join(" "), std::env::consts::ARCH);
        let header =
            HistogramHeader { kernel: &kernel, kernel_command_line: &read("/proc/cmdline") };
        let columns: Vec<_> = self.scenario.classes.iter().zip(&self.histograms).collect();
        let path = &self.scenario.histogram.file;
        if let Err(error) = std::fs::write(path, peer::histogram_file(header, &columns)) {
            self.problems.push(unwritable(path, "StatsHistogramFile", &error));
        }
    }

    fn exporters(&mut self) -> impl Iterator<Item = &mut dyn Exporter> {
        let udp = self.udp.iter_mut().map(|udp| udp as &mut dyn Exporter);
        udp.chain(self.mqtt.iter_mut().map(|mqtt| mqtt as &mut dyn Exporter))
    }

    fn note_export_warnings(&mut self, at: Instant) {
        let warnings: Vec<_> = self.exporters().flat_map(Exporter::warnings).collect();
        for warning in warnings {
            let problem = Limitation::from(Refused::from_message(&warning, "start the receiver"));
            self.log(at, LogLevel::Warning, &problem.cause);
            if !self.problems.contains(&problem) {
                self.problems.push(problem);
            }
        }
    }

    fn write(&mut self, level: LogLevel, line: &str) {
        if level >= self.scenario.log.level
            && let Some(Err(error)) = self.log.as_mut().map(|log| log.write_all(line.as_bytes()))
        {
            self.problems.push(unwritable(&self.scenario.log.file, "LogFile", &error));
            self.log = None;
        }
    }
}

fn unwritable(path: &Path, key: &str, error: &io::Error) -> Limitation {
    Limitation {
        cause: format!("cannot write {}: {error}", path.display()),
        fix: format!("point `{key}` to a folder that has room and that you may write to"),
    }
}
