//! Headless Chromium, driven through `chromedriver` on loopback.

use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::support::Process;
use crate::tools::Port;

// The code points that the WebDriver standard gives these keys.
pub(crate) const TAB: &str = "\u{e004}";
pub(crate) const ENTER: &str = "\u{e007}";
pub(crate) const DOWN: &str = "\u{e015}";

pub(crate) struct Browser {
    /// The driver's address, and then the session's.
    url: String,
    client: reqwest::Client,
    runtime: Runtime,
    _driver: Process,
    profile: TempDir,
}

impl Browser {
    pub(crate) fn open(file: &str) -> Self {
        let port = Port::reserve();
        let listen = format!("--port={}", port.number());
        let driver = Process::spawn(Command::new("chromedriver").arg(listen), Vec::new());
        driver.wait_until(|| port.is_listening());
        let mut browser = Self {
            url: format!("http://{}", port.address),
            client: reqwest::Client::builder().no_proxy().build().expect("an HTTP client"),
            runtime: Runtime::new().expect("a runtime"),
            _driver: driver,
            profile: TempDir::new().expect("a folder for the profile"),
        };
        let wanted = json!({
            "goog:chromeOptions": { "args": browser.flags() },
            "goog:loggingPrefs": { "browser": "ALL" },
            "timeouts": { "script": 300_000 },
        });
        let session =
            browser.post("session", &json!({ "capabilities": { "alwaysMatch": wanted } }));
        let id = session["sessionId"].as_str().expect("a session ID");
        browser.url = format!("{}/session/{id}", browser.url);
        browser.visit(&format!("file://{file}"));
        browser
    }

    pub(crate) fn visit(&self, url: &str) {
        self.post("url", &json!({ "url": url }));
    }

    pub(crate) fn reload(&self) {
        self.post("refresh", &json!({}));
    }

    pub(crate) fn back(&self) {
        self.post("back", &json!({}));
    }

    /// The part of the address that starts with `#`.
    pub(crate) fn address(&self) -> String {
        serde_json::from_value(self.evaluate("location.hash")).expect("a text")
    }

    /// Changes the part of the address that starts with `#`.
    pub(crate) fn go_to(&self, address: &str) {
        let file = self.evaluate("location.href.split('#')[0]");
        self.visit(&format!("{}{address}", file.as_str().expect("a URL")));
    }

    fn flags(&self) -> Vec<String> {
        let mut flags = Vec::from(
            [
                "--headless",
                "--window-size=1280,900",
                "--no-first-run",
                "--disable-gpu",
                "--disable-quic",
                "--disable-background-networking",
                "--disable-component-update",
                "--disable-dev-shm-usage",
                "--disable-sync",
            ]
            .map(String::from),
        );
        flags.push(format!("--user-data-dir={}", self.profile.path().display()));
        // Chromium does not start as root with its sandbox on.
        if self.profile.path().metadata().expect("the profile's owner").uid() == 0 {
            flags.push("--no-sandbox".to_owned());
        }
        flags
    }

    fn send(&self, method: Method, url: &str, body: &Value) -> reqwest::Result<(bool, String)> {
        self.runtime.block_on(async {
            let request = self.client.request(method, url).timeout(Duration::from_mins(10));
            let reply = request.body(body.to_string()).send().await?;
            Ok((reply.status().is_success(), reply.text().await?))
        })
    }

    fn post(&self, path: &str, body: &Value) -> Value {
        let url = format!("{}/{path}", self.url);
        let (succeeded, reply) = self.send(Method::POST, &url, body).expect("chromedriver's reply");
        assert!(succeeded, "{path} {body}: {reply}");
        serde_json::from_str::<Value>(&reply).expect("JSON")["value"].take()
    }

    /// The value of a JavaScript expression, in which `shown(selector)` gives the text of each
    /// matching element that the reader can see.
    pub(crate) fn evaluate(&self, expression: &str) -> Value {
        let script = format!(
            "const shown = (selector) => [...document.querySelectorAll(selector)]
                 .filter((element) => element.checkVisibility())
                 .map((element) => element.textContent.replace(/\\s+/g, ' ').trim());
             return {expression};"
        );
        self.post("execute/sync", &json!({ "script": script, "args": [] }))
    }

    pub(crate) fn shown(&self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.evaluate(&format!("shown({})", json!(selector))))
            .expect("texts")
    }

    /// Focuses the first matching element that the reader can see.
    pub(crate) fn focus(&self, selector: &str) {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        self.evaluate(&format!("{all}.find((element) => element.checkVisibility()).focus()"));
    }

    /// Follows a link, or presses a button, by keyboard.
    pub(crate) fn activate(&self, selector: &str) {
        self.focus(selector);
        self.press(ENTER);
    }

    /// Types into a search box, or chooses from a menu by typing.
    pub(crate) fn fill(&self, name: &str, keys: &str) {
        self.focus(&format!("[name={name}]"));
        self.press(keys);
    }

    /// Presses a key for each character.
    pub(crate) fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| {
            ["keyDown", "keyUp"].map(|movement| json!({ "type": movement, "value": key }))
        });
        let keyboard =
            json!({ "type": "key", "id": "keys", "actions": strokes.collect::<Vec<_>>() });
        self.post("actions", &json!({ "actions": [keyboard] }));
    }

    /// Calls Chromium's debugging protocol.
    pub(crate) fn devtools(&self, command: &str, parameters: &Value) -> Value {
        self.post("goog/cdp/execute", &json!({ "cmd": command, "params": parameters }))
    }

    /// Script errors and refusals by the content security policy, since the last call.
    pub(crate) fn console(&self) -> Vec<Value> {
        serde_json::from_value(self.post("se/log", &json!({ "type": "browser" }))).expect("a list")
    }
}

impl Drop for Browser {
    /// Chromium would outlive a driver that was only killed.
    fn drop(&mut self) {
        self.send(Method::DELETE, &self.url, &json!({})).ok();
    }
}
