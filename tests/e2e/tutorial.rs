//! `docs/tutorial.md`, done as it is written, with a scripted model.

use std::fs;
use std::os::unix::process::CommandExt;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use redstone_model_server::{ModelServer, Protocol, Step};
use redstone_tests::{Browser, Redstone, Run, Running, Value, host, json, wait_until};

const SUMMARY: &str = "I made a to-do list with a form and a checkbox for each item.";
const APP: &str = r#"import { useState } from "react";

export default function App() {
  const [items, setItems] = useState<{ text: string; done: boolean }[]>([]);
  const add = (form: FormData) => setItems([...items, { text: `${form.get("text")}`, done: false }]);
  const tick = (at: number) => setItems(items.map((it, i) => (i === at ? { ...it, done: !it.done } : it)));
  return (
    <main>
      <h1>To do</h1>
      <form action={add}><input name="text" /></form>
      {items.map((item, at) => (
        <label key={at}><input type="checkbox" checked={item.done} onChange={() => tick(at)} />{item.text}</label>
      ))}
    </main>
  );
}
"#;
const COUNT: &str = "<p>{items.filter((item) => !item.done).length} left</p></main>";

/// The page's code blocks that are still to be done, each with its language.
struct Tutorial(std::vec::IntoIter<(String, String)>);

impl Tutorial {
    fn read() -> Self {
        let page = fs::read_to_string(host::repository().join("docs/tutorial.md")).unwrap();
        let blocks =
            page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
        Self(
            Vec::from_iter(blocks.map(|(language, code)| (language.into(), code.into())))
                .into_iter(),
        )
    }

    #[track_caller]
    fn next(&mut self, language: &str) -> String {
        let (found, code) = self.0.next().expect("the tutorial ends too soon");
        assert_eq!(found, language, "{code}");
        code
    }
}

/// The terminal in which Redstone runs. Dropping it is Ctrl-C.
struct FirstTerminal(Running);

impl FirstTerminal {
    fn run(redstone: &Redstone, commands: &str) -> Self {
        // A test runner that was started in the background ignores SIGINT, and so would its children.
        let mut shell = redstone.program("env");
        shell
            .args(["--default-signal=INT", "bash", "-ec", commands])
            .current_dir(host::repository());
        shell.env("BIN", host::binary("redstone").parent().unwrap()).env_remove("MAKEFLAGS");
        let mut terminal = Self(Running::start(shell.process_group(0)));
        wait_until("Redstone to start", || terminal.has_printed("Console"));
        terminal
    }

    fn has_printed(&mut self, text: &str) -> bool {
        assert!(!self.0.has_ended(), "{}", self.0.finish());
        self.0.stdout().contains(text)
    }
}

impl Drop for FirstTerminal {
    fn drop(&mut self) {
        if !self.0.has_ended() {
            killpg(Pid::from_raw(self.0.pid() as i32), Signal::SIGINT).unwrap();
            self.0.finish();
        }
    }
}

#[test]
fn the_tutorial_leads_from_nothing_to_a_working_app() {
    let (mut tutorial, redstone) = (Tutorial::read(), Redstone::blank());
    let mut first_terminal = FirstTerminal::run(&redstone, &tutorial.next("sh"));

    // The second terminal is in a folder that has the programs where a checkout has them.
    fs::create_dir(redstone.scratch("target")).unwrap();
    let programs = host::binary("redstone").parent().unwrap().to_owned();
    std::os::unix::fs::symlink(programs, redstone.scratch("target/release")).unwrap();
    let run = |commands: String| {
        let script = format!("touch variables; . ./variables\n{commands}export -p > variables");
        Run::of(redstone.program("bash").args(["-eo", "pipefail", "-c", &script]))
            .succeeded()
            .stdout
    };
    assert!(run(tutorial.next("sh")).contains("is ready"));

    let settings: Value = toml::from_str(&tutorial.next("toml")).unwrap();
    let model =
        ModelServer::start(Protocol::Anthropic, settings["ai"]["api_key"].as_str().unwrap());
    for (key, value) in settings["ai"].as_object().unwrap() {
        redstone.configure(&format!("ai.{key}"), value.clone());
    }
    redstone.configure("ai.base_url", model.base_url());
    model.script([Step::call("list_files", json!({}))]);
    run(tutorial.next("sh"));

    let browser = Browser::launch();
    let page = browser.open(run(tutorial.next("sh")).lines().last().unwrap());
    page.wait_for_text("Your app starts here");

    model.script([
        Step::call("read_file", json!({"path": "src/App.tsx"})),
        Step::call("write_file", json!({"path": "src/App.tsx", "content": APP})),
        Step::say(SUMMARY),
    ]);
    let receipt = run(tutorial.next("sh"));
    for line in tutorial.next("text").lines() {
        assert!(receipt.contains(line), "no {line:?} in:\n{receipt}");
    }
    page.wait_for_text("To do");

    model.script([
        Step::call("edit_file", json!({"path": "src/App.tsx", "old": "</main>", "new": COUNT})),
        Step::say("It shows the count."),
    ]);
    assert!(run(tutorial.next("sh")).contains(&format!("+    {COUNT}")));
    model.assert_finished();
    page.wait_for_text("0 left");
    page.fill("input[name=text]", "Buy milk");
    page.press("input[name=text]", "Enter");
    page.wait_for_text("1 left");
    page.click("text=Buy milk");
    page.wait_for_text("0 left");

    assert!(run(tutorial.next("sh")).contains("first-version"));
    page.wait_until("/^To do(?![^]*left)/.test(document.body.innerText)");

    assert!(run(tutorial.next("sh")).contains("secret"));
    browser.open(run(tutorial.next("sh")).lines().last().unwrap()).wait_for_text("To do");
    run(tutorial.next("sh"));
    for (zip, expected) in [("todo.zip", "src/App.tsx"), ("todo-site.zip", "index.html")] {
        let project = redstone.ok(&["import", zip])["id"].take();
        let files = redstone.ok(&["files", project.as_str().unwrap()]);
        let paths = crate::projects::each(&files, "path");
        assert!(paths.contains(&expected) && !paths.contains(&".env"), "{paths:?}");
    }

    run(tutorial.next("sh"));
    first_terminal.0.finish().succeeded();
    assert_eq!(tutorial.0.next(), None);
}
