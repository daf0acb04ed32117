//! `make eval`.

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use redstone_common::{Home, config};
use redstone_tests::eval::{self, App, Attempt};
use redstone_tests::{Redstone, Value, json};

/// Has the configured model build small apps in a scratch instance, and reports which of them work.
#[derive(Parser)]
struct Arguments {
    /// The apps to ask for; by default, all
    apps: Vec<String>,
    /// Print each app's name and prompt, and stop
    #[arg(long)]
    list: bool,
    /// What each project starts from
    #[arg(long, default_value = "react")]
    starter: String,
    /// Calls to the model for one app, instead of agent.steps
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=500))]
    steps: Option<u32>,
    /// The time for one app's task, instead of agent.timeout_s
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=14400))]
    seconds: Option<u32>,
    /// Print each conversation, and at the end the service's log
    #[arg(long)]
    verbose: bool,
}

/// For each thing that a check waits to see.
const PATIENCE: Duration = Duration::from_secs(5);

fn main() -> ExitCode {
    match evaluate(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn evaluate(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let apps = chosen(&arguments.apps)?;
    if arguments.list {
        apps.iter().for_each(|app| println!("{}: {}", app.name, app.prompt));
        return Ok(());
    }
    let redstone = scratch_instance(arguments)?;
    println!("The model answers: {}", succeed(&redstone, &["ai", "test"])?);
    let mut rows = Vec::new();
    for app in &apps {
        println!("\n== {}", app.name);
        succeed(&redstone, &["new", &app.name, "--starter", &arguments.starter])?;
        // The starter's own install does not count against the task's time.
        succeed(&redstone, &["run", &app.name, "install"])?;
        let attempt = eval::attempt(&redstone, &app.name, app, PATIENCE);
        if arguments.verbose {
            eval::conversation(&redstone, &app.name).iter().for_each(|line| println!("{line}"));
        }
        explain(&attempt);
        rows.push((app.name.as_str(), attempt));
    }
    if arguments.verbose {
        println!("\n== the service's log\n{}", redstone.log());
    }
    summarise(&rows);
    Ok(())
}

fn chosen(names: &[String]) -> Result<Vec<App>, String> {
    let mut apps = eval::apps();
    if let Some(unknown) = names.iter().find(|name| !apps.iter().any(|app| app.name == **name)) {
        return Err(format!("there is no app \"{unknown}\"; --list shows them"));
    }
    apps.retain(|app| names.is_empty() || names.contains(&app.name));
    Ok(apps)
}

/// Takes from the user's own settings only the model, the agent's limits and the way out.
fn scratch_instance(arguments: &Arguments) -> Result<Redstone, Box<dyn Error>> {
    let config::Loaded { mut config, api_key, warnings } = config::load(&Home::locate()?)?;
    warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    config.agent.steps = arguments.steps.unwrap_or(config.agent.steps);
    config.agent.timeout_s = arguments.seconds.unwrap_or(config.agent.timeout_s);
    let (mut redstone, own) = (Redstone::prepare(), json!(config));
    for section in ["ai", "agent", "egress"] {
        for (key, value) in own[section].as_object().into_iter().flatten() {
            if !value.is_null() && value != "" {
                redstone.configure(&format!("{section}.{key}"), value.clone());
            }
        }
    }
    if let Some(key) = json!(api_key).as_str() {
        redstone = redstone.env("REDSTONE_AI_API_KEY", key);
    }
    Ok(redstone.started())
}

fn succeed(redstone: &Redstone, arguments: &[&str]) -> Result<Value, String> {
    let run = redstone.cli(arguments);
    let result = run.json();
    match (run.status, result["error"]["message"].as_str()) {
        (0, _) => Ok(result),
        (_, Some(message)) => Err(message.into()),
        _ => Err(run.to_string()),
    }
}

fn explain(Attempt { task, failure }: &Attempt) {
    for field in ["error", "warnings", "changes", "checks", "summary"] {
        if ![json!(null), json!([]), json!("")].contains(&task[field]) {
            println!("{field}: {}", task[field]);
        }
    }
    match failure {
        Some(why) => println!("FAIL: {why}"),
        None => println!("PASS"),
    }
}

fn summarise(rows: &[(&str, Attempt)]) {
    let line = |name: &str, verdict: &str, [steps, input, output, ms]: [u64; 4], ending: &str| {
        let seconds = ms / 1000;
        println!(
            "{name:<12} {verdict:<7} {steps:>5} {input:>9} {output:>10} {seconds:>7}  {ending}"
        );
    };
    println!("\napp          verdict steps tokens in tokens out seconds  the task ended with");
    let (mut totals, mut passed) = ([0; 4], 0);
    for (name, Attempt { task, failure }) in rows {
        let fields = ["/steps", "/usage/input_tokens", "/usage/output_tokens", "/duration_ms"];
        let figures = fields.map(|field| task.pointer(field).and_then(Value::as_u64).unwrap_or(0));
        let ending = task["error"]["code"].as_str().or(task["status"].as_str());
        line(name, if failure.is_none() { "pass" } else { "fail" }, figures, ending.unwrap_or(""));
        totals.iter_mut().zip(figures).for_each(|(total, figure)| *total += figure);
        passed += usize::from(failure.is_none());
    }
    line("all", &format!("{passed}/{}", rows.len()), totals, "");
}
