//! The pinned Firefox, headless, driven through Marionette, the protocol under its WebDriver.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::toolchain;

const PATIENCE: Duration = Duration::from_secs(120);

/// Any free port, and no name lookups, so that Firefox cannot call its own services.
const PREFERENCES: &str = r#"
user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
"#;

/// A running browser with one tab. It ends when dropped.
pub struct Browser {
    connection: BufReader<TcpStream>,
    _process: Process,
    _profile: TempDir,
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Browser {
    /// Starts Firefox with an empty profile.
    pub fn start() -> Self {
        toolchain::pins("browser");
        let prefix = toolchain::root().join("browser");
        let profile = TempDir::new().expect("a temporary folder can be made");
        let folder = profile.path();
        fs::write(folder.join("user.js"), PREFERENCES).expect("the profile is writable");
        let log = File::create(folder.join("log")).expect("the profile is writable");
        let firefox = prefix.join("bin/FirefoxApp");
        let libraries = std::env::join_paths([&firefox, &prefix.join("lib")]);
        let child = Command::new(firefox.join("firefox"))
            .args(["--headless", "--marionette", "--no-remote", "--profile"])
            .arg(folder)
            .env("HOME", folder)
            .env("LD_LIBRARY_PATH", libraries.expect("the path has no colon"))
            .stdout(log.try_clone().expect("a file can be shared"))
            .stderr(log)
            .spawn();
        let mut process = Process(child.expect("Firefox starts"));
        let port = wait_for_port(&mut process.0, folder);
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).expect("Firefox listens");
        stream
            .set_read_timeout(Some(PATIENCE))
            .expect("the time is not zero");
        let mut browser = Self {
            connection: BufReader::new(stream),
            _process: process,
            _profile: profile,
        };
        let _greeting = browser.receive();
        browser.call("WebDriver:NewSession", json!({}));
        browser
    }

    /// Loads a file, and waits for all that it asks for.
    pub fn open(&mut self, page: &Path) {
        let url = format!("file://{}", page.display());
        self.call("WebDriver:Navigate", json!({ "url": url }));
    }

    /// Sets the window's width in CSS pixels.
    pub fn set_width(&mut self, width: u32) {
        self.call(
            "WebDriver:SetWindowRect",
            json!({ "width": width, "height": 900 }),
        );
    }

    /// The value of a JavaScript expression in the page. The page's own policy does not bind it.
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let script = json!({ "script": format!("return {expression}"), "args": [] });
        self.call("WebDriver:ExecuteScript", script)["value"].take()
    }

    fn call(&mut self, command: &str, parameters: Value) -> Value {
        let message = json!([0, 1, command, parameters]).to_string();
        let packet = format!("{}:{message}", message.len());
        self.connection
            .get_mut()
            .write_all(packet.as_bytes())
            .expect("Firefox is there");
        let mut reply = self.receive();
        assert!(reply[2].is_null(), "{command} failed: {:#}", reply[2]);
        reply[3].take()
    }

    /// A packet is its length in decimal, a colon, and JSON.
    fn receive(&mut self) -> Value {
        let mut prefix = Vec::new();
        self.connection
            .read_until(b':', &mut prefix)
            .expect("Firefox answers");
        let length = String::from_utf8_lossy(&prefix)
            .trim_end_matches(':')
            .parse();
        let packet = (&mut self.connection).take(length.expect("a packet starts with its length"));
        serde_json::from_reader(packet).expect("a packet is JSON")
    }
}

fn wait_for_port(firefox: &mut Child, profile: &Path) -> u16 {
    let start = Instant::now();
    while start.elapsed() < PATIENCE && matches!(firefox.try_wait(), Ok(None)) {
        let written = fs::read_to_string(profile.join("MarionetteActivePort"));
        if let Ok(port) = written.unwrap_or_default().trim().parse() {
            return port;
        }
        sleep(Duration::from_millis(50));
    }
    let log = fs::read_to_string(profile.join("log")).unwrap_or_default();
    panic!("Firefox did not start:\n{log}");
}
