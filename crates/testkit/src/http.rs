//! An HTTP client for servers on loopback that sends exactly what a test says.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use serde_json::Value;

pub struct Answer {
    pub status: u16,
    pub body: String,
}

#[derive(Clone, Copy)]
pub struct Client(pub SocketAddr);

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("no JSON: {}", self.body))
    }
}

impl Client {
    pub fn connect(self) -> TcpStream {
        assert!(self.0.ip().is_loopback());
        let stream = TcpStream::connect(self.0).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream
    }

    pub fn get(self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), &[], "")
    }

    /// `Host` and `Content-Length` are added unless `headers` has them.
    pub fn send(self, method_and_path: &str, headers: &[&str], body: &str) -> Answer {
        let usual = [format!("Host: {}", self.0), format!("Content-Length: {}", body.len())];
        let is_missing = |usual: &&str| !headers.iter().any(|given| given[..4] == usual[..4]);
        let added = usual.iter().map(String::as_str).filter(is_missing);
        let head = added.chain(headers.iter().copied()).collect::<Vec<_>>().join("\r\n");
        let mut stream = self.connect();
        // A server may answer and close before it has read all.
        let _ = stream
            .write_all(format!("{method_and_path} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes());

        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map(|line| line.unwrap().to_lowercase());
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length:"));
        let mut body = vec![0; length.map_or(0, |length| length.trim().parse().unwrap())];
        reader.read_exact(&mut body).unwrap();
        Answer { status: head[0][9..12].parse().unwrap(), body: String::from_utf8(body).unwrap() }
    }
}
