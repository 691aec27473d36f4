//! The message that goes out over UDP and MQTT, one for each class and interval.

use super::{Statistics, Times};
use crate::scenario::Class;

pub const MQTT_TOPIC: &str = "testbench";

pub fn json(measurement: &str, class: &Class, statistics: &Statistics) -> String {
    let mut fields = Fields(Vec::new());
    fields.add("FramesSent", statistics.sent);
    fields.add("FramesReceived", statistics.received);
    let [min, max, average] = statistics.round_trip.unsigned();
    fields.add("RoundTripTimeMin", min);
    fields.add("RoundTripMax", max);
    fields.add("RoundTripAv", average);
    fields.times("Oneway", statistics.one_way.signed());
    fields.times_and_outliers("ProcFirst", &statistics.proc_first);
    fields.times_and_outliers("ProcBatch", &statistics.proc_batch);
    fields.times("Rx", statistics.rx.unsigned());
    fields.times("RxHw2Xdp", statistics.rx_hw_to_xdp.unsigned());
    fields.times("RxXdp2App", statistics.rx_xdp_to_app.unsigned());
    for (name, times) in statistics.named_workloads(class.workload.cpus.len()) {
        fields.times_and_outliers(&name, times);
    }
    fields.times("Tx", statistics.tx.unsigned());
    fields.add("TxHwTimestampMissing", statistics.tx_stamps_missing);
    fields.add("OutofOrderErrors", statistics.out_of_order_errors);
    fields.add("FrameIdErrors", statistics.frame_id_errors);
    fields.add("PayloadErrors", statistics.payload_errors);
    fields.add("RoundTripOutliers", statistics.round_trip.outliers);
    fields.add("OnewayOutliers", statistics.one_way.outliers);
    format!(
        "{{\"testbench\" :\n{{\"Timestamp\" : {},\n\"MeasurementName\" : {},\n\"stats\" : \n{{\n\
         \"TCName\" : {},\n{}\n}}\n}}\n}}\n",
        statistics.timestamp.0,
        serde_json::Value::from(measurement),
        serde_json::Value::from(class.name.as_str()),
        fields.0.join(",\n"),
    )
}

struct Fields(Vec<String>);

impl Fields {
    fn add(&mut self, name: &str, value: impl std::fmt::Display) {
        self.0.push(format!("\"{name}\": {value}"));
    }

    fn times(&mut self, name: &str, values: [String; 3]) {
        for (part, value) in ["Min", "Max", "Av"].iter().zip(values) {
            self.add(&format!("{name}{part}"), value);
        }
    }

    fn times_and_outliers(&mut self, name: &str, times: &Times) {
        self.times(name, times.unsigned());
        self.add(&format!("{name}Outliers"), times.outliers);
    }
}
