//! Headless Chromium, driven through its DevTools pipe, so that clicks and keys are real ones.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

/// It reads commands from descriptor 3, answers on 4, and ends when they close.
const START: &str = r#"profile=$(mktemp -d); trap 'rm -rf "$profile"' EXIT
    timeout 1200 chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --remote-debugging-pipe \
    --user-data-dir="$profile" "$@" 3<&0 4>&1 >/dev/null 2>&1"#;

/// All tests share one, since its start takes longer than they do.
static BROWSER: LazyLock<Mutex<Browser>> = LazyLock::new(|| {
    let mut command = Command::new("bash");
    command.args(["-c", START, "chromium"]);
    // Chromium will not start as root otherwise.
    command.args((fs::metadata("/proc/self").unwrap().uid() == 0).then_some("--no-sandbox"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let answers = BufReader::new(child.stdout.take().unwrap());
    Mutex::new(Browser { child, answers, last_id: 0 })
});

struct Browser {
    child: Child,
    answers: BufReader<ChildStdout>,
    last_id: u64,
}

/// It fails the test if a script of its page throws, or asks the network for anything.
pub struct Tab {
    browser: MutexGuard<'static, Browser>,
    session: Value,
}

pub type Point = [f64; 2];

impl Tab {
    pub fn open(page: &Path) -> Self {
        let browser = BROWSER.lock().unwrap_or_else(PoisonError::into_inner);
        let mut tab = Self { browser, session: Value::Null };
        let target = tab.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        tab.session = tab.call("Target.attachToTarget", attach)["sessionId"].take();
        for domain in ["Page", "Runtime", "Network"] {
            tab.call(&format!("{domain}.enable"), json!({}));
        }
        tab.resize(1200, 1600);
        tab.call("Page.navigate", json!({ "url": format!("file://{}", page.display()) }));
        while tab.eval("location.protocol + document.readyState") != "file:complete" {}
        tab
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let Browser { child, answers, last_id } = &mut *self.browser;
        *last_id += 1;
        let mut request = json!({ "id": last_id, "method": method, "params": params });
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        write!(child.stdin.as_ref().unwrap(), "{request}\0").expect("chromium has ended");
        loop {
            let mut bytes = Vec::new();
            answers.read_until(0, &mut bytes).unwrap();
            bytes.pop().expect("chromium has ended, or is not installed");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == *last_id {
                assert!(message["error"].is_null(), "{request}: {message}");
                return message["result"].take();
            }
            let url = message["params"]["request"]["url"].as_str();
            let is_fault = message["method"] == "Runtime.exceptionThrown"
                || url.is_some_and(|url| !url.starts_with("file:"));
            assert!(!is_fault || message["sessionId"] != self.session, "{message}");
        }
    }

    pub fn eval(&mut self, script: &str) -> Value {
        let params = json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        let mut answer = self.call("Runtime.evaluate", params);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].take()
    }

    /// What the reader sees of each element that fits a selector.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({selector:?})]");
        let script = format!("{all}.filter(it => it.checkVisibility()).map(it => it.innerText)");
        serde_json::from_value(self.eval(&script)).unwrap()
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).join("\n")
    }

    /// The left, top, width and height of an element, in the window.
    pub fn rectangle(&mut self, element: &str) -> [f64; 4] {
        let script =
            format!("(it => [it.x, it.y, it.width, it.height])({element}.getBoundingClientRect())");
        serde_json::from_value(self.eval(&script)).unwrap()
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", size);
        self.settle();
    }

    /// Waits until the page has been told of a change to its window.
    pub fn settle(&mut self) {
        self.eval("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))");
    }

    pub fn mouse(&mut self, kind: &str, [x, y]: Point, mut more: Value) {
        (more["type"], more["x"], more["y"]) = (kind.into(), x.into(), y.into());
        self.call("Input.dispatchMouseEvent", more);
    }

    pub fn hover(&mut self, point: Point) {
        self.mouse("mouseMoved", point, json!({}));
    }

    pub fn drag(&mut self, from: Point, to: Point) {
        let button = json!({ "button": "left", "clickCount": 1 });
        self.mouse("mousePressed", from, button.clone());
        self.mouse("mouseMoved", to, button.clone());
        self.mouse("mouseReleased", to, button);
    }

    pub fn click(&mut self, point: Point) {
        self.drag(point, point);
    }

    pub fn click_on(&mut self, selector: &str) {
        let element = format!("document.querySelector({selector:?})");
        self.eval(&format!("{element}.scrollIntoView({{ block: 'nearest' }})"));
        let [left, top, width, height] = self.rectangle(&element);
        self.click([left + width / 2.0, top + height / 2.0]);
    }

    /// Takes the names of keys with spaces between them, such as `g Shift+Enter`.
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ') {
            let (modifiers, key) = key.strip_prefix("Shift+").map_or((0, key), |key| (8, key));
            let (text, code) = match key {
                "Enter" => ("\r", 13),
                "Escape" => ("", 27),
                _ => (if key.len() == 1 { key } else { "" }, 0),
            };
            for kind in ["keyDown", "keyUp"] {
                let event = json!({ "type": kind, "key": key, "text": text, "modifiers": modifiers,
                    "windowsVirtualKeyCode": code });
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }
}
