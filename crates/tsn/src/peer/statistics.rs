//! The figures of one class behind the log line and the JSON message.

use tactum_core::{Instant, Nanos};

use crate::scenario::Workload;

/// Cumulative for the log and for UDP; for MQTT, those of one interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// For MQTT the time of the last frame received, on the scenario's clock. Zero for UDP.
    pub timestamp: Instant,
    pub sent: u64,
    pub received: u64,
    pub out_of_order_errors: u64,
    pub frame_id_errors: u64,
    pub payload_errors: u64,
    /// Outliers take more than two cycles.
    pub round_trip: Times,
    /// Outliers take more than one cycle.
    pub one_way: Times,
    /// On a mirror, from the cycle's first hardware receive stamp to its first transmit stamp.
    pub proc_first: Times,
    /// The same, to its last transmit stamp.
    pub proc_batch: Times,
    /// From the NIC's receive stamp to the application.
    pub rx: Times,
    pub rx_hw_to_xdp: Times,
    pub rx_xdp_to_app: Times,
    /// From the send call to the NIC's transmit stamp.
    pub tx: Times,
    pub tx_stamps_missing: u64,
    /// One for each of the workload's CPUs. Outliers were still running at the time to send.
    pub workloads: [Times; Workload::MAX_THREADS],
}

/// Times in whole microseconds. `min` and `max` mean nothing while `count` is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    pub count: u64,
    pub min: i64,
    pub max: i64,
    pub sum: i128,
    pub outliers: u64,
}

impl Times {
    /// Cuts the time to whole microseconds. Counting outliers is left to the caller.
    #[inline]
    pub fn record(&mut self, time: Nanos) {
        let micros = time.0 / 1000;
        self.merge(&Self { count: 1, min: micros, max: micros, sum: micros.into(), outliers: 0 });
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            (self.min, self.max) = (other.min, other.max);
        } else if other.count > 0 {
            (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        }
        self.count += other.count;
        self.sum += other.sum;
        self.outliers += other.outliers;
    }

    /// Minimum, maximum and average as printed for a time that cannot be negative.
    pub(super) fn unsigned(&self) -> [String; 3] {
        self.printed(u64::MAX.into(), 0)
    }

    pub(super) fn signed(&self) -> [String; 3] {
        self.printed(i64::MAX.into(), i64::MIN)
    }

    fn printed(&self, no_min: i128, no_max: i64) -> [String; 3] {
        let (min, max, average) = match self.count {
            0 => (no_min, no_max, 0.0),
            count => (self.min.into(), self.max, self.sum as f64 / count as f64),
        };
        [min.to_string(), max.to_string(), format!("{average:.6}")]
    }
}

impl Statistics {
    /// Adds a later interval.
    pub fn merge(&mut self, later: &Self) {
        self.sent += later.sent;
        self.received += later.received;
        self.out_of_order_errors += later.out_of_order_errors;
        self.frame_id_errors += later.frame_id_errors;
        self.payload_errors += later.payload_errors;
        self.round_trip.merge(&later.round_trip);
        self.one_way.merge(&later.one_way);
        self.proc_first.merge(&later.proc_first);
        self.proc_batch.merge(&later.proc_batch);
        self.rx.merge(&later.rx);
        self.rx_hw_to_xdp.merge(&later.rx_hw_to_xdp);
        self.rx_xdp_to_app.merge(&later.rx_xdp_to_app);
        self.tx.merge(&later.tx);
        self.tx_stamps_missing += later.tx_stamps_missing;
        for (total, later) in self.workloads.iter_mut().zip(&later.workloads) {
            total.merge(later);
        }
    }

    /// Each workload thread's figures, with the start of their field names.
    pub(super) fn named_workloads(&self, threads: usize) -> impl Iterator<Item = (String, &Times)> {
        self.workloads.iter().take(threads).enumerate().map(move |(index, times)| match threads {
            1 => ("RxWorkload".to_owned(), times),
            _ => (format!("RxWorkload{index}"), times),
        })
    }
}
