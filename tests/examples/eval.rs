//! `make eval`.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use redstone_common::{Home, config};
use redstone_tests::eval::{self, App, Attempt, Project};
use redstone_tests::{Redstone, json};

/// Has the configured model build small apps in a scratch instance, and reports which of them work.
#[derive(Parser)]
struct Arguments {
    /// The apps to ask for; by default, all
    apps: Vec<String>,
    /// Print each app's name and prompt, and stop
    #[arg(long, group = "instead")]
    list: bool,
    /// With no model, prove that each reference solution passes and each broken one fails
    #[arg(long, group = "instead")]
    check: bool,
    /// Make one app's starting project in your running Redstone, and print its prompt
    #[arg(long, group = "instead", value_name = "PROJECT")]
    prepare: Option<String>,
    /// Judge a copy of this project in your running Redstone as one app
    #[arg(long, group = "instead", value_name = "PROJECT")]
    judge: Option<String>,
    /// Use your running Redstone and its model, and leave the projects there, as eval-APP
    #[arg(long, group = "instead", conflicts_with_all = ["steps", "seconds", "verbose"])]
    running: bool,
    /// What an app without a server starts from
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
const PATIENCE: Duration = Duration::from_secs(10);

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

type Outcome = Result<(), Box<dyn Error>>;

fn run(arguments: &Arguments) -> Outcome {
    let apps = chosen(&arguments.apps)?;
    if arguments.list {
        apps.iter().for_each(|app| println!("{}: {}", app.name, app.prompt));
    } else if arguments.check {
        prove(&apps)?;
    } else if let Some(name) = &arguments.prepare {
        let (app, project) = (only(&apps)?, Project::at(Home::locate_service()?.path(), name));
        app.prepare(&project, &arguments.starter, PATIENCE)?;
        println!("{}", app.prompt);
    } else if let Some(name) = &arguments.judge {
        let (app, project) = (only(&apps)?, Project::at(Home::locate_service()?.path(), name));
        project.in_a_copy(|copy| app.examine(copy, PATIENCE))?;
        println!("PASS");
    } else if arguments.running {
        evaluate(&apps, Home::locate_service()?.path(), &arguments.starter, |_| {})?;
    } else {
        let redstone = scratch_instance(arguments)?;
        evaluate(&apps, &redstone.home, &arguments.starter, |project| {
            if arguments.verbose {
                println!("{}", eval::conversation(&redstone, &project.name).join("\n"));
            }
        })?;
        if arguments.verbose {
            println!("\n== the service's log\n{}", redstone.log());
        }
    }
    Ok(())
}

fn evaluate(apps: &[App], home: &Path, starter: &str, after_each: impl Fn(&Project)) -> Outcome {
    println!("The model answers: {}", eval::command(home, &["ai", "test"])?);
    let mut attempts = Vec::new();
    for app in apps {
        println!("\n== {}", app.name);
        let project = Project::at(home, &format!("eval-{}", app.name));
        app.prepare(&project, starter, PATIENCE)?;
        let attempt = app.attempt(&project, PATIENCE);
        after_each(&project);
        explain(&attempt);
        attempts.push((app.name.as_str(), attempt));
    }
    println!("\n{}", eval::report(&attempts));
    Ok(())
}

fn prove(apps: &[App]) -> Outcome {
    let apps: Vec<_> = apps.iter().filter(|app| app.has_server).collect();
    if apps.is_empty() {
        return Err("--check is for the apps with a server; `make test` proves the others".into());
    }
    let (redstone, mut proved) = (Redstone::start(), 0);
    for app in &apps {
        let project = Project::at(&redstone.home, &app.name);
        app.prepare(&project, "fullstack", PATIENCE)?;
        let proof = app.prove(&project, PATIENCE);
        match &proof {
            Ok(why) => println!("ok   {}: the broken solution fails: {why}", app.name),
            Err(why) => println!("FAIL {}: {why}", app.name),
        }
        proved += usize::from(proof.is_ok());
    }
    println!("{proved} of {} judges tell their two solutions apart", apps.len());
    if proved == apps.len() { Ok(()) } else { Err("a judge or a solution is wrong".into()) }
}

fn only(apps: &[App]) -> Result<&App, &'static str> {
    match apps {
        [app] => Ok(app),
        _ => Err("name exactly one app; --list shows them"),
    }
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
    let config::Loaded { mut config, api_key, warnings, .. } = config::load(&Home::locate()?)?;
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
