//! Headless Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader, Write};
use std::net::Ipv4Addr;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::http::Client;
use crate::{eventually, is_root, need_program};

const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1600,1150",
];
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
/// Control and A, then the release of Control.
const SELECT_ALL: &str = "\u{e009}a\u{e000}";

pub struct Browser {
    driver: Child,
    client: Client,
    session: String,
}

impl Browser {
    /// `None` if the test has to be skipped.
    pub fn open(url: &str) -> Option<Self> {
        need_program("chromedriver").then_some(())?;
        let mut command = Command::new("chromedriver");
        let mut driver = command.arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(driver.stdout.as_mut().unwrap()).lines().find_map(|line| {
            line.ok()?.split_once("successfully on port ")?.1.trim_end_matches('.').parse().ok()
        });
        let client = Client((Ipv4Addr::LOCALHOST, port.expect("chromedriver starts")).into());
        let mut browser = Self { driver, client, session: "/session".into() };

        let flags: Vec<_> = FLAGS.into_iter().chain(is_root().then_some("--no-sandbox")).collect();
        let wanted = json!({ "goog:chromeOptions": { "args": flags } });
        let session =
            browser.call("POST", "", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session = format!("/session/{}", session["sessionId"].as_str().unwrap());
        browser.call("POST", "/url", json!({ "url": url }));
        Some(browser)
    }

    #[track_caller]
    fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let answer = self.client.send(&format!("{method} {}{path}", self.session), &[], &body);
        assert_eq!(answer.status, 200, "{path} {body}: {}", answer.body);
        answer.json()["value"].take()
    }

    /// The value of an expression in JavaScript, in which `$` finds an element.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = format!("const $ = (css) => document.querySelector(css); return {expression}");
        self.call("POST", "/execute/sync", json!({ "script": script, "args": [] }))
    }

    pub fn wait_until(&self, condition: &str) {
        eventually(condition, || self.evaluate(&format!("Boolean({condition})")) == true);
    }

    pub fn wait_for_text(&self, selector: &str, text: &str) {
        self.wait_until(&format!("$({selector:?})?.textContent.includes({text:?})"));
    }

    fn element(&self, selector: &str) -> String {
        self.wait_until(&format!("$({selector:?})"));
        format!(
            "/element/{}",
            self.evaluate(&format!("$({selector:?})"))[ELEMENT].as_str().unwrap()
        )
    }

    pub fn click(&self, selector: &str) {
        self.call("POST", &format!("{}/click", self.element(selector)), json!({}));
    }

    /// Types over what the field holds.
    pub fn enter(&self, selector: &str, text: &str) {
        let keys = json!({ "text": format!("{SELECT_ALL}{text}") });
        self.call("POST", &format!("{}/value", self.element(selector)), keys);
    }

    /// The errors and warnings in the console since the last call.
    pub fn complaints(&self) -> Vec<String> {
        let entries = self.call("POST", "/se/log", json!({ "type": "browser" }));
        entries.as_array().unwrap().iter().map(|entry| entry["message"].to_string()).collect()
    }

    /// Saves the page in light and dark, if `$TACTUM_SCREENSHOTS` names a folder.
    pub fn photograph(&self, name: &str) {
        let Ok(folder) = std::env::var("TACTUM_SCREENSHOTS") else { return };
        for scheme in ["dark", "light"] {
            let params =
                json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
            let command = json!({ "cmd": "Emulation.setEmulatedMedia", "params": params });
            self.call("POST", "/goog/cdp/execute", command);
            std::thread::sleep(std::time::Duration::from_secs(3));
            let picture = self.call("GET", "/screenshot", Value::Null);
            let file = std::fs::File::create(format!("{folder}/{name}-{scheme}.png")).unwrap();
            let mut command = Command::new("base64");
            let mut decoder = command.arg("-d").stdin(Stdio::piped()).stdout(file).spawn().unwrap();
            decoder.stdin.take().unwrap().write_all(picture.as_str().unwrap().as_bytes()).unwrap();
            decoder.wait().unwrap();
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Ends Chromium, which would outlive a driver that is only killed.
        self.client.send(&format!("DELETE {}", self.session), &[], "");
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
