//! Just enough WebDriver to work headless Chromium as a person would.

use std::fs::{self, File};
use std::process::Child;

use serde_json::{Value, json};

use crate::port::ReservedPort;
use crate::sandbox::{Sandbox, eventually, find_program, skipped};

pub struct Browser {
    driver: Child,
    session: String,
    _port: ReservedPort,
}

impl Browser {
    /// `None` where there is no Chromium.
    pub fn start(sandbox: &Sandbox) -> Option<Self> {
        let Some((driver, chromium)) = find_program("chromedriver").zip(find_program("chromium"))
        else {
            skipped("chromium and chromedriver");
            return None;
        };
        let (port, log) = (ReservedPort::new(), sandbox.root.join("chromedriver.log"));
        let output = File::create(&log).unwrap();
        let driver = sandbox
            .program(driver)
            .arg(format!("--port={}", port.number))
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .unwrap();
        let session = format!("http://127.0.0.1:{}/session", port.number);
        let mut browser = Self { driver, session, _port: port };
        eventually("chromedriver is up", || {
            let ended = browser.driver.try_wait().unwrap();
            let said = fs::read_to_string(&log).unwrap();
            assert!(ended.is_none(), "chromedriver ended with {ended:?}:\n{said}");
            said.contains("started successfully")
        });
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-dev-shm-usage",
            "--window-size=1280,900",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"binary": chromium, "args": flags}}}});
        browser.session += &format!("/{}", browser.post("", wanted)["sessionId"].as_str().unwrap());
        Some(browser)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        let mut reply =
            agent().post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let text = reply.body_mut().read_to_string().unwrap();
        assert!(reply.status().is_success(), "{path} {body}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    pub fn go(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    #[track_caller]
    pub fn until_shows(&self, selector: &str, text: &str) {
        let shows = format!(
            "document.querySelector({})?.textContent.includes({})",
            json!(selector),
            json!(text)
        );
        eventually(&format!("{selector} shows {text:?}"), || self.eval(&shows) == true);
    }

    /// Waits for an action's outcome, which has to be on the screen.
    #[track_caller]
    pub fn until_tells(&self, text: &str) {
        self.until_shows("#toast", text);
        self.until(
            "(it => it.top >= 0 && it.bottom <= innerHeight)(toast.getBoundingClientRect())",
        );
    }

    #[track_caller]
    pub fn element(&self, selector: &str) -> Value {
        self.post("/element", json!({"using": "css selector", "value": selector}))
    }

    /// Clicks with the mouse. A live part may be swapped at any moment, so this goes by position.
    pub fn click(&self, selector: &str) {
        self.press(selector, 0.5, 0.5);
    }

    /// Presses at one fraction of an element's width, and lets go at another.
    pub fn press(&self, selector: &str, from: f64, to: f64) {
        self.press_times(1, selector, from, to);
    }

    fn press_times(&self, times: usize, selector: &str, from: f64, to: f64) {
        let find = format!("document.querySelector({})", json!(selector));
        let rect = self.eval(&format!(
            "({find}.scrollIntoView({{block: 'center'}}), {find}.getBoundingClientRect())"
        ));
        let [x, y, width, height] =
            ["x", "y", "width", "height"].map(|key| rect[key].as_f64().unwrap());
        let at = |part: f64| json!({"type": "pointerMove", "x": (x + width * part) as i64, "y": (y + height / 2.0) as i64});
        let [down, up] = ["pointerDown", "pointerUp"].map(|it| json!({"type": it, "button": 0}));
        let mut steps = vec![at(from), down.clone(), at(to), up.clone()];
        (1..times).for_each(|_| steps.extend([down.clone(), up.clone()]));
        self.post(
            "/actions",
            json!({"actions": [{"type": "pointer", "id": "mouse", "actions": steps}]}),
        );
    }

    /// Works, by keyboard, the button, link or summary that has these words, within `scope`.
    #[track_caller]
    pub fn choose(&self, scope: &str, words: &str) {
        let find = format!(
            "[...document.querySelectorAll({})].find(it => it.checkVisibility() && it.textContent.trim() == {})",
            json!(format!("{scope} :is(button, summary, a)")),
            json!(words)
        );
        eventually(&format!("{scope} offers {words:?}"), || {
            self.eval(&format!("!!{find}")) == true
        });
        self.until("performance.now() > settledAt");
        self.eval(&format!("{find}.focus()"));
        self.keys("\u{E007}");
    }

    /// Presses each key, wherever the focus is.
    pub fn keys(&self, keys: &str) {
        let press =
            |key: char| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let steps = Vec::from_iter(keys.chars().flat_map(press));
        self.post(
            "/actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": steps}]}),
        );
    }

    /// Two clicks in one place, a little apart, whatever comes to be there.
    pub fn double_click(&self, selector: &str) {
        self.press_times(2, selector, 0.5, 0.5);
    }

    pub fn emulate(&self, width: u32, scheme: &str) {
        let screen =
            json!({"width": width, "height": 844, "deviceScaleFactor": 1, "mobile": false});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        for (command, params) in [("setDeviceMetricsOverride", screen), ("setEmulatedMedia", media)]
        {
            self.post(
                "/goog/cdp/execute",
                json!({"cmd": format!("Emulation.{command}"), "params": params}),
            );
        }
    }

    #[track_caller]
    pub fn until(&self, condition: &str) {
        eventually(condition, || self.eval(&format!("!!({condition})")) == true);
    }

    pub fn type_into(&self, selector: &str, text: &str) {
        let element = self.element(selector);
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{id}/value"), json!({ "text": text }));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = (agent().delete(&self.session).call(), self.driver.kill(), self.driver.wait());
    }
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent()
}
