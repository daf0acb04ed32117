//! Real Chromium, through `tests/browser/driver.mjs`. Selectors are Playwright's, and each step
//! waits for its element. Every host name leads to loopback, and any certificate is accepted.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};
use std::rc::Rc;

use serde_json::{Value, json};

use crate::host;
use crate::wait::DEADLINE;

struct Driver {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Driver {
    #[track_caller]
    fn call(&mut self, request: Value) -> Value {
        writeln!(self.child.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        let mut reply: Value =
            serde_json::from_str(&line).expect("the browser's driver ended; run `make test-tools`");
        if let Some(error) = reply["error"].as_str() {
            panic!("the browser could not do {request}: {error}");
        }
        reply["value"].take()
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}

/// One profile: its pages share cookies and storage, and third-party cookies are blocked. Chromium ends with its last profile and page.
pub struct Browser {
    driver: Rc<RefCell<Driver>>,
    context: Value,
}

impl Browser {
    pub fn launch() -> Self {
        let mut command = host::command("node");
        command.arg(host::repository().join("tests/browser/driver.mjs"));
        command.arg(chromium()).arg(DEADLINE.as_millis().to_string());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        Self::profile_of(Rc::new(RefCell::new(Driver { child, replies })))
    }

    /// Another profile in the same Chromium, which shares nothing with this one.
    pub fn another_profile(&self) -> Self {
        Self::profile_of(self.driver.clone())
    }

    /// As [`Self::another_profile`], but one that lets a frame from another site keep cookies.
    pub fn profile_with_third_party_cookies(&self) -> Self {
        let request = json!({"op": "context", "a": "third-party cookies"});
        Self { driver: self.driver.clone(), context: self.driver.borrow_mut().call(request) }
    }

    fn profile_of(driver: Rc<RefCell<Driver>>) -> Self {
        let context = driver.borrow_mut().call(json!({"op": "context"}));
        Self { driver, context }
    }

    /// A new tab that has loaded `url`.
    #[track_caller]
    pub fn open(&self, url: &str) -> Page {
        let id = self.driver.borrow_mut().call(json!({"op": "page", "context": self.context}));
        let page = Page { driver: self.driver.clone(), id, frames: Vec::new() };
        page.goto(url);
        page
    }
}

pub(crate) fn chromium() -> PathBuf {
    let folders = std::env::var_os("PATH").unwrap();
    let mut candidates = ["chromium", "chromium-browser", "google-chrome"]
        .into_iter()
        .flat_map(|name| std::env::split_paths(&folders).map(move |folder| folder.join(name)));
    candidates.find(|path| path.is_file()).expect("Chromium is missing; run `make test-tools`")
}

fn lines_of(files: &[&Path]) -> String {
    files.iter().map(|file| file.to_str().unwrap()).collect::<Vec<_>>().join("\n")
}

/// A tab, or a frame in one.
pub struct Page {
    driver: Rc<RefCell<Driver>>,
    id: Value,
    frames: Vec<String>,
}

impl Page {
    #[track_caller]
    fn call(&self, op: &str, a: &str, b: &str) -> Value {
        let request = json!({"op": op, "page": self.id, "frames": self.frames, "a": a, "b": b});
        self.driver.borrow_mut().call(request)
    }

    /// The document inside the `iframe` that `selector` finds.
    pub fn frame(&self, selector: &str) -> Page {
        let frames = [&self.frames[..], &[selector.to_owned()]].concat();
        Page { driver: self.driver.clone(), id: self.id.clone(), frames }
    }

    /// Loads `url`, and returns the response's status.
    #[track_caller]
    pub fn goto(&self, url: &str) -> u64 {
        self.call("goto", url, "").as_u64().unwrap_or(0)
    }

    /// The value of a JavaScript expression, awaited if it is a promise.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.call("eval", expression, "")
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.call("click", selector, "");
    }

    /// Two clicks on one point of the screen, `ms` apart.
    #[track_caller]
    pub fn click_twice(&self, selector: &str, ms: u32) {
        self.call("clickTwice", selector, &ms.to_string());
    }

    #[track_caller]
    pub fn press_twice(&self, selector: &str, key: &str) {
        self.call("pressTwice", selector, key);
    }

    /// Tries to close the tab. If the page asks first, the answer is to stay.
    #[track_caller]
    pub fn asks_before_closing(&self) -> bool {
        self.call("asksBeforeClosing", "", "") == true
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.call("fill", selector, text);
    }

    /// Presses a key such as `Enter` or `Control+s`.
    #[track_caller]
    pub fn press(&self, selector: &str, key: &str) {
        self.call("press", selector, key);
    }

    /// Presses a key, wherever the focus is.
    pub fn key(&self, key: &str) {
        self.call("key", key, "");
    }

    /// Types key by key, wherever the focus is.
    pub fn type_keys(&self, text: &str) {
        self.call("type", text, "");
    }

    /// Moves the focus there with Tab and Shift+Tab alone, or in a menu with the arrow keys.
    #[track_caller]
    pub fn tab_to(&self, selector: &str) {
        self.call("tabTo", selector, "");
    }

    #[track_caller]
    pub fn upload(&self, selector: &str, file: &Path) {
        self.upload_all(selector, &[file]);
    }

    /// Several files, or one folder for a field that takes a folder.
    #[track_caller]
    pub fn upload_all(&self, selector: &str, files: &[&Path]) {
        self.call("upload", selector, &lines_of(files));
    }

    #[track_caller]
    pub fn drag(&self, from: &str, to: &str) {
        self.call("drag", from, to);
    }

    /// Drops files and folders from the desktop.
    #[track_caller]
    pub fn drop_files(&self, selector: &str, files: &[&Path]) {
        self.call("drop", selector, &lines_of(files));
    }

    /// Clicks, and saves the download that follows as `file`.
    #[track_caller]
    pub fn download(&self, selector: &str, file: &Path) {
        self.call("download", selector, file.to_str().unwrap());
    }

    /// Keeps the tab's requests whose URL fits `glob` from being sent until [`Self::release`].
    pub fn hold(&self, glob: &str) {
        self.call("hold", glob, "");
    }

    pub fn release(&self) {
        self.call("release", "", "");
    }

    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        self.call("text", selector, "").as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn wait_for(&self, selector: &str) {
        self.call("wait", selector, "");
    }

    /// Waits, across reloads too, until the page shows `text` in any letter case.
    #[track_caller]
    pub fn wait_for_text(&self, text: &str) {
        self.call("waitText", text, "");
    }

    #[track_caller]
    pub fn wait_until(&self, expression: &str) {
        self.call("waitUntil", expression, "");
    }

    pub fn screenshot(&self, png: impl AsRef<Path>) {
        self.call("screenshot", png.as_ref().to_str().unwrap(), "");
    }

    pub fn resize(&self, width: u32, height: u32) {
        self.call("resize", &width.to_string(), &height.to_string());
    }

    /// Cuts the profile's connection, or mends it. A stream that is open already is not cut.
    pub fn set_offline(&self, is_offline: bool) {
        self.call("offline", &is_offline.to_string(), "");
    }

    /// axe-core finds no serious fault in what the tab shows now, and it does not scroll sideways:
    /// light and dark, at a desktop's width and a phone's.
    #[track_caller]
    pub fn assert_accessible(&self) {
        let faults: Vec<String> =
            serde_json::from_value(self.call("seriousFaults", "", "")).unwrap();
        assert!(faults.is_empty(), "{}:\n{}", self.eval("location.hash"), faults.join("\n"));
    }

    /// The tab's requests so far, each as `GET /path?query`.
    pub fn requests(&self) -> Vec<String> {
        serde_json::from_value(self.call("requests", "", "")).unwrap()
    }

    /// Every cookie of the page's profile.
    pub fn cookies(&self) -> Value {
        self.call("cookies", "", "")
    }

    /// The tab's uncaught exceptions and console errors so far.
    pub fn errors(&self) -> Vec<String> {
        serde_json::from_value(self.call("problems", "", "")).unwrap()
    }

    /// How many documents the tab has loaded. A hot update adds none.
    pub fn loads(&self) -> u64 {
        self.call("loads", "", "").as_u64().unwrap()
    }

    pub fn close(self) {
        self.call("close", "", "");
    }
}
