use std::io::{Read, Write};

use crate::plant::{Served, TOKEN};

const CHANGE: &str = r#"{"drive.kp": 3}"#;

#[test]
fn a_write_needs_the_token() {
    let served = Served::new(0);
    for header in ["Accept: */*", "Authorization: Bearer ", "Authorization: Bearer 0123456789abcde"]
    {
        assert_eq!(served.client.send("POST /api/v1/values", &[header], CHANGE).status, 401);
    }
    assert!(served.writes().is_empty());
}

#[test]
fn a_foreign_host_or_origin_is_refused_even_with_the_token() {
    let served = Served::new(0);
    let token = format!("Authorization: Bearer {TOKEN}");
    let own = format!("Origin: http://{}", served.client.0);
    for (header, status) in [
        ("Host: other.test", 403),
        ("Host: localhost.other.test:80", 403),
        ("Host: 192.0.2.1", 403),
        ("Origin: http://other.test", 403),
        ("Origin: http://127.0.0.1:1", 403),
        ("Origin: null", 403),
        ("Sec-Fetch-Site: cross-site", 403),
        ("Host: localhost:9000", 200),
        ("Host: [::1]", 200),
        ("Host: RIG.test:80", 200),
        (&own, 200),
    ] {
        for request in ["GET /", "GET /metrics", "POST /api/v1/values"] {
            let answer = served.client.send(request, &[header, &token], CHANGE);
            assert_eq!(answer.status, status, "{request} with {header}");
        }
    }
    assert_eq!(served.writes().len(), 4);
}

#[test]
fn a_request_is_bounded_in_size_and_time() {
    let served = Served::new(0);
    let mut dawdler = served.client.connect();
    dawdler.write_all(b"GET / HTTP/1.1\r\nHo").unwrap();
    assert_eq!(served.write(&" ".repeat((1 << 20) + 1)).status, 413);
    let long = format!("Cookie: {}", "x".repeat(200_000));
    assert_eq!(served.client.send("GET /", &[&long], "").status, 431);
    let headers = [&format!("Authorization: Bearer {TOKEN}"), "Content-Length: 99"];
    assert_eq!(served.client.send("POST /api/v1/values", &headers, CHANGE).status, 408);
    assert_eq!(dawdler.read(&mut [0]).unwrap(), 0);
    assert!(served.writes().is_empty());
}

#[test]
fn clients_that_stop_reading_keep_nobody_out() {
    let served = Served::new(500);
    let mut deaf = served.client.connect();
    deaf.write_all(&b"GET /api/v1/points HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(100)).unwrap();
    assert_eq!(served.write(CHANGE).status, 200);
    let _idle: Vec<_> = (0..160).map(|_| served.client.connect()).collect();
    assert_eq!(served.value("drive.kp"), 3.0);
    // It was closed to make room, long before all its answers were made.
    let mut received = Vec::new();
    let _ = deaf.read_to_end(&mut received);
    assert!(received.len() < 90 * served.client.get("/api/v1/points").body.len());
}
