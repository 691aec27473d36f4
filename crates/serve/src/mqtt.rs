//! An MQTT 3.1.1 publisher: QoS 2, not retained, without TLS or login.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use rumqttc::{Client, Connection, Event, MqttOptions, Outgoing, Packet, QoS};

use crate::progress::Progress;
use crate::{Delivery, Exporter, QUEUE_LENGTH};

const RETRY_AFTER: Duration = Duration::from_millis(500);
const LARGEST_PACKET: usize = 64 << 10;
/// Brokers limit this; Mosquitto's default is 20.
const MOST_IN_FLIGHT: u16 = 10;

#[derive(Clone, Debug)]
pub struct Broker {
    pub host: String,
    pub port: u16,
    /// Zero for none.
    pub keep_alive_secs: u16,
}

/// Connects in the background, and again after every loss of the connection.
pub struct MqttPublisher {
    client: Client,
    topic: String,
    progress: Arc<Progress>,
    name: String,
    /// Dropping it ends a thread that is waiting to try again.
    _alive: Sender<()>,
}

impl MqttPublisher {
    /// Fails only if no thread can be started.
    pub fn start(broker: &Broker, topic: &str) -> io::Result<Self> {
        let Broker { host, port, keep_alive_secs } = broker;
        // A broker drops the older of two clients with one id, and need not take over 23 bytes.
        let id = format!("tactum{:016x}", RandomState::new().hash_one(std::process::id()));
        let bracketed = if host.contains(':') { format!("[{host}]") } else { host.clone() };
        let mut options = MqttOptions::new(id, bracketed, *port);
        options
            .set_keep_alive(Duration::from_secs((*keep_alive_secs).into()))
            .set_inflight(MOST_IN_FLIGHT)
            .set_max_packet_size(LARGEST_PACKET, LARGEST_PACKET);
        let (client, connection) = Client::new(options, QUEUE_LENGTH);

        let (_alive, owner) = channel();
        let name = format!("the MQTT broker at {host} port {port}");
        let progress = Arc::<Progress>::default();
        let (thread_name, thread_progress) = (name.clone(), progress.clone());
        let thread = std::thread::Builder::new().name("tactum-mqtt".into());
        thread.spawn(move || drive(connection, &owner, &thread_name, &thread_progress))?;
        Ok(Self { client, topic: topic.into(), progress, name, _alive })
    }
}

fn drive(mut connection: Connection, owner: &Receiver<()>, name: &str, progress: &Progress) {
    let mut is_connected = false;
    while let Ok(event) = connection.recv() {
        match event {
            Ok(Event::Incoming(Packet::ConnAck(_))) => {
                is_connected = true;
                progress.update(|state| state.is_down = false);
            }
            Ok(Event::Incoming(Packet::PubComp(_))) => {
                progress.update(|state| state.delivery.delivered += 1);
            }
            Ok(Event::Outgoing(Outgoing::Disconnect)) => return,
            Ok(_) => {}
            Err(error) => {
                let was_connected = std::mem::take(&mut is_connected);
                progress.update(|state| {
                    // The session is a clean one: what it had not confirmed goes with it.
                    if was_connected {
                        state.dropped =
                            state.delivery.offered.saturating_sub(state.delivery.delivered);
                    }
                    state.fail(format!(
                        "no connection to {name}: {error}; trying again in the background\n\
                         fix: start the broker, or check host and port"
                    ));
                });
                if owner.recv_timeout(RETRY_AFTER) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
        }
    }
}

impl Exporter for MqttPublisher {
    fn send(&mut self, message: String) {
        let queued = self.client.try_publish(&self.topic, QoS::ExactlyOnce, false, message);
        self.progress.offered(queued.is_ok(), &self.name);
    }

    fn warnings(&mut self) -> Vec<String> {
        self.progress.warnings()
    }

    fn flush(&mut self, patience: Duration) -> Delivery {
        self.progress.flush(patience)
    }
}

impl Drop for MqttPublisher {
    fn drop(&mut self) {
        // With a full queue the connection ends without a goodbye, which a broker takes as well.
        let _ = self.client.try_disconnect();
    }
}
