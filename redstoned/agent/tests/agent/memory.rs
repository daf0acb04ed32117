//! A project in memory and a driver that only takes notes. The gateway's tests use them too.
//!
//! A check fails while any file holds `BROKEN`, and prints that file. It hangs on `HANG`.
//! The page fails likewise on `CRASH`, and has nothing to open without an `index.html`.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use redstone_agent::*;
use tokio::sync::watch;

type Result<T> = std::result::Result<T, ToolError>;

const NO_BROWSER: &str = "The browser could not be fetched.";

#[derive(Default)]
pub struct Memory {
    state: Mutex<State>,
    pub cancel: watch::Sender<bool>,
    /// Checks that hang, until their future is dropped.
    pub hanging: watch::Sender<u32>,
}

#[derive(Default)]
pub struct State {
    pub files: BTreeMap<String, String>,
    /// The files as the latest task found them.
    pub at_start: Option<BTreeMap<String, String>>,
    /// What a person saves while the next check runs.
    pub saves: Vec<(&'static str, &'static str)>,
    pub conversation: Vec<Message>,
    /// Hooks, checks and package changes, in order.
    pub calls: Vec<String>,
    pub events: Vec<Event>,
    pub text: String,
    /// How checks end, if not by what the files hold.
    pub ending: Option<Ending>,
    pub disk_full: bool,
    /// What the agent has said may come.
    pub expected: Vec<&'static str>,
    pub no_browser: bool,
    /// What the app shows each time that it is used. After those, it shows `index.html`.
    pub shows: VecDeque<String>,
    /// What a person answers, as long as they are there.
    pub answers: VecDeque<&'static str>,
    /// In output tokens.
    pub budget: Option<u64>,
}

impl Memory {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let memory = Self::default();
        memory.state().files = files.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
        memory
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no test panics with the lock")
    }

    pub async fn run(&self, model: &dyn Model, limits: Limits, prompt: &str) -> Outcome {
        self.work_on(model, limits, Request::new(prompt)).await
    }

    /// Runs a task on the stored conversation, after a trip through its stored form.
    pub async fn work_on(&self, model: &dyn Model, limits: Limits, request: Request) -> Outcome {
        let stored = serde_json::to_string(&self.state().conversation).expect("JSON");
        let history = serde_json::from_str(&stored).expect("a conversation");
        self.cancel.send_replace(false);
        let files = self.state().files.clone();
        self.state().at_start = Some(files);
        Task { model, project: self, driver: self, limits }.run(history, request).await
    }

    pub async fn cancel_once_hanging(&self) {
        let _ = self.hanging.subscribe().wait_for(|hanging| *hanging > 0).await;
        self.cancel.send_replace(true);
    }

    fn note(&self, call: impl Into<String>) {
        self.state().calls.push(call.into());
    }

    fn holding(&self, word: &str) -> Option<String> {
        self.state().files.values().find(|content| content.contains(word)).cloned()
    }

    fn check_page(&self) -> CheckReport {
        let crash = self.holding("CRASH");
        let state = self.state();
        let had = |fault: &String| state.at_start.iter().flatten().any(|(_, text)| text == fault);
        let (ending, notice) = match &crash {
            _ if !state.files.contains_key("index.html") => (Ending::NotRun, None),
            _ if state.no_browser => (Ending::NotRun, Some(NO_BROWSER.into())),
            Some(fault) if had(fault) => (Ending::FaultyAsBefore, None),
            _ => (Ending::Exited(crash.is_some().into()), None),
        };
        CheckReport { ending, output: crash.unwrap_or_default(), notices: Vec::from_iter(notice) }
    }

    fn observe(&self, call: String) -> Result<Observation> {
        self.note(call);
        let mut state = self.state();
        if state.no_browser {
            return Err(ToolError::new("UNAVAILABLE", NO_BROWSER));
        }
        let text = state.shows.pop_front().or_else(|| state.files.get("index.html").cloned());
        let text = text.unwrap_or_default();
        Ok(Observation { failed: text.contains("CRASH"), text })
    }
}

fn version(text: &str) -> Version {
    Version(BuildHasherDefault::<DefaultHasher>::new().hash_one(text).to_string())
}

fn allowed(path: &str) -> Result<()> {
    match path {
        ".env" => Err(ToolError::new("SECRET_FILE", "secret files are out of reach")),
        _ if path.contains("..") => Err(ToolError::new("INVALID_PATH", "a path has no `..`")),
        _ => Ok(()),
    }
}

#[async_trait]
impl ProjectAccess for Memory {
    async fn list(&self) -> Result<Vec<FileEntry>> {
        let entry = |(path, text): (&String, &String)| FileEntry {
            path: path.clone(),
            bytes: text.len() as u64,
        };
        Ok(self.state().files.iter().map(entry).collect())
    }

    async fn read(&self, path: &str) -> Result<TextFile> {
        allowed(path)?;
        let text = self.state().files.get(path).cloned();
        let text = text.ok_or(ToolError::new("NOT_FOUND", "no such file"))?;
        Ok(TextFile { version: version(&text), text })
    }

    async fn file_state(&self, path: &str) -> Result<FileState> {
        let state = self.state();
        let now = state.files.get(path);
        let changed_during_task = state.at_start.as_ref().is_some_and(|then| then.get(path) != now);
        Ok(FileState { version: now.map(|text| version(text)), changed_during_task })
    }

    async fn search(&self, query: &str) -> Result<Vec<SearchHit>> {
        let mut hits = Vec::new();
        for (path, content) in &self.state().files {
            for (text, line) in content.lines().zip(1..).filter(|(text, _)| text.contains(query)) {
                hits.push(SearchHit { path: path.clone(), line, text: text.into() });
            }
        }
        Ok(hits)
    }

    async fn write(
        &self,
        path: &str,
        content: &str,
        expected: Option<&Version>,
    ) -> Result<Version> {
        allowed(path)?;
        let files = &mut self.state().files;
        if files.get(path).map(|text| version(text)).as_ref() != expected {
            return Err(ToolError::new("ALREADY_EXISTS", "another file is there"));
        }
        files.insert(path.into(), content.into());
        Ok(version(content))
    }

    async fn delete(&self, path: &str, _: Option<&Version>) -> Result<()> {
        self.read(path).await?;
        self.state().files.remove(path);
        Ok(())
    }

    async fn rename(&self, source: &str, destination: &str) -> Result<()> {
        self.write(destination, &self.read(source).await?.text, None).await?;
        self.delete(source, None).await
    }

    async fn add_packages(&self, packages: &[Package], _dev: bool) -> Result<PackageReport> {
        packages.iter().for_each(|package| self.note(format!("add {package}")));
        Ok(PackageReport::default())
    }

    async fn remove_packages(&self, names: &[PackageName]) -> Result<PackageReport> {
        names.iter().for_each(|name| self.note(format!("remove {}", name.as_str())));
        Ok(PackageReport::default())
    }

    async fn add_database(&self) -> Result<u32> {
        self.note("database");
        Ok(17)
    }

    async fn request_connection(&self, host: &str, _: &str) -> Result<Decision> {
        self.note(format!("request {host}"));
        Ok(Decision::NobodyThere)
    }

    async fn request_secret(&self, name: &str, _: &str, _: Option<&str>) -> Result<Decision> {
        self.note(format!("request {name}"));
        Ok(Decision::NobodyThere)
    }

    async fn check(&self, check: Check) -> CheckReport {
        self.note(check.as_str());
        if check == Check::Page {
            return self.check_page();
        }
        let saves = std::mem::take(&mut self.state().saves);
        self.state().files.extend(saves.into_iter().map(|(path, text)| (path.into(), text.into())));
        if self.holding("HANG").is_some() {
            self.hanging.send_modify(|hanging| *hanging += 1);
            let _hanging = Hanging(&self.hanging);
            std::future::pending::<()>().await;
        }
        let broken = self.holding("BROKEN");
        let ending = self.state().ending.unwrap_or(Ending::Exited(broken.is_some().into()));
        CheckReport { ending, output: broken.unwrap_or("all passed".into()), notices: Vec::new() }
    }

    async fn check_preview(&self, path: &str) -> PreviewReport {
        self.note(format!("preview {path}"));
        PreviewReport { verdict: Verdict::Passed, output: "200".into() }
    }

    fn trial(&self) -> &dyn Trial {
        self
    }

    fn expect_edits(&self) {
        self.state().expected.push("edits");
    }

    fn expect_check(&self, check: Check) {
        self.state().expected.push(check.as_str());
    }

    async fn before_first_edit(&self) -> Result<()> {
        if self.state().disk_full {
            return Err(ToolError::new("DISK_FULL", "the disk is full"));
        }
        self.note("snapshot");
        Ok(())
    }

    async fn checks_passed(&self) -> bool {
        self.note("passed");
        true
    }

    async fn record(&self, message: &Message) -> Result<()> {
        self.state().conversation.push(message.clone());
        Ok(())
    }
}

#[async_trait]
impl Trial for Memory {
    async fn open_page(&self, path: &str, width: Width) -> Result<Observation> {
        self.observe(format!("open {path} {width:?}"))
    }

    async fn use_page(&self, actions: &[Action]) -> Result<Observation> {
        let describe = |it: &Action| format!("{:?}({}, {})", it.action, it.target, it.value);
        self.observe(Vec::from_iter(actions.iter().map(describe)).join(" "))
    }

    async fn take_screenshot(&self, width: Option<Width>) -> Result<Image> {
        let base64 = self.observe(format!("screenshot {width:?}"))?.text;
        Ok(Image { media_type: "image/jpeg".into(), base64 })
    }

    async fn send_request(&self, request: &AppRequest) -> Result<Observation> {
        let AppRequest { method, path, body, .. } = request;
        self.observe(format!("{method} {path} {}", body.as_deref().unwrap_or_default()))
    }

    async fn read_logs(&self) -> Result<String> {
        Ok(self.observe("logs".into())?.text)
    }

    async fn query_database(&self, sql: &str, _: Option<&str>) -> Result<String> {
        Ok(self.observe(sql.into())?.text)
    }
}

struct Hanging<'a>(&'a watch::Sender<u32>);

impl Drop for Hanging<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|hanging| *hanging -= 1);
    }
}

#[async_trait]
impl Driver for Memory {
    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    async fn cancelled(&self) {
        let _ = self.cancel.subscribe().wait_for(|cancelled| *cancelled).await;
    }

    fn event(&self, event: Event) {
        self.state().events.push(event);
    }

    fn text(&self, text: &str) {
        self.state().text.push_str(text);
    }

    async fn ask_person(&self, question: &str, options: &[String]) -> Option<String> {
        self.note(format!("{question} {options:?}"));
        self.state().answers.pop_front().map(String::from)
    }

    async fn may_spend(&self, so_far: Usage) -> std::result::Result<(), String> {
        match self.state().budget {
            Some(budget) if so_far.output_tokens >= budget => Err("the budget is spent".into()),
            _ => Ok(()),
        }
    }
}
