//! Shows the supervisor's status, to people and to scripts.

use std::time::Duration;

use redstone_common::{Home, Result};
use redstone_proto::health::Confinement;
use redstone_proto::supervisor::{DaemonStatus, ServiceStatus};
use redstone_proto::v1::{Backups, GetBackupsRequest, GetModelRequest, ServerModel};
use serde_json::{Value, json};

use crate::client::api::{Api, answer};
use crate::output::table;

/// A status is most needed when redstoned hangs.
const PATIENCE: Duration = Duration::from_secs(2);

/// Nothing, if redstoned does not tell. No provider is called.
pub async fn servers_model(status: &ServiceStatus) -> Option<ServerModel> {
    ask(status, async |api| answer(api.server().get_model(GetModelRequest {})).await).await
}

/// Nothing, if redstoned does not tell. What is wrong with them joins the status's warnings.
pub async fn check_backups(status: &mut ServiceStatus) -> Option<Backups> {
    let asking =
        ask(status, async |api| answer(api.server().get_backups(GetBackupsRequest {})).await);
    let backups = asking.await?;
    if !backups.warning.is_empty() {
        status.warnings.push(format!("{} {}", backups.warning, backups.failure).trim_end().into());
    }
    Some(backups)
}

async fn ask<T>(status: &ServiceStatus, call: impl AsyncFnOnce(Api) -> Result<T>) -> Option<T> {
    status.daemons.iter().find(|daemon| daemon.name == "redstoned" && daemon.state == "running")?;
    let asking = async { call(Api::connect().await?).await };
    tokio::time::timeout(PATIENCE, asking).await.ok()?.ok()
}

pub fn json(
    status: &ServiceStatus,
    model: Option<&ServerModel>,
    backups: Option<&Backups>,
    home: &Home,
) -> Value {
    let model = model.map(|ServerModel { provider, model, source, problem, .. }| {
        json!({"provider": provider, "model": model, "source": source, "problem": problem})
    });
    json!({
        "ready": status.ready,
        "isolated": status.isolated,
        "api_url": status.api_url,
        "preview_url": status.preview_url,
        "home": home.path().to_string_lossy(),
        "version": status.version,
        "pid": status.pid,
        "uptime_s": status.uptime_s,
        "daemons": status.daemons.iter().map(daemon_json).collect::<Vec<_>>(),
        "model": model,
        "backups": backups,
        "warnings": status.warnings,
    })
}

pub fn daemon_json(daemon: &DaemonStatus) -> Value {
    let confinement = daemon.confinement.map(|Confinement { own_uid, chroot, landlock_abi, seccomp }| {
        json!({"own_uid": own_uid, "chroot": chroot, "landlock_abi": landlock_abi, "seccomp": seccomp})
    });
    json!({
        "name": daemon.name,
        "pid": daemon.pid,
        "uid": daemon.uid,
        "state": daemon.state,
        "restarts": daemon.restarts,
        "confinement": confinement,
        "problem": daemon.problem,
        "last_failure": daemon.last_failure,
    })
}

pub fn text(
    status: &ServiceStatus,
    model: Option<&ServerModel>,
    backups: Option<&Backups>,
    home: &Home,
) -> String {
    let readiness = if status.ready { "ready" } else { "not ready" };
    let headline = format!("Redstone {} is {readiness} (pid {}).", status.version, status.pid);
    let facts = table([
        ["Home".into(), home.path().display().to_string()],
        ["API".into(), status.api_url.clone()],
        ["Previews".into(), status.preview_url.clone()],
        ["Sandboxes".into(), sandboxes(status).into()],
        ["Model".into(), model.map_or("unknown".into(), model_text)],
        ["Backups".into(), backups.map_or("unknown".into(), backups_text)],
    ]);
    let heading = ["DAEMON", "STATE", "PID", "UID", "RESTARTS", "CONFINEMENT"].map(String::from);
    let daemons = table([heading].into_iter().chain(status.daemons.iter().map(row)));

    let mut notes = Vec::new();
    for DaemonStatus { name, problem, last_failure, .. } in &status.daemons {
        notes.extend(problem.iter().map(|problem| format!("problem: {name}: {problem}")));
        notes.extend(last_failure.iter().map(|why| format!("note: an earlier {name} {why}")));
    }
    notes.extend(status.warnings.iter().map(|warning| format!("warning: {warning}")));
    [headline, facts, daemons, notes.join("\n")].join("\n\n").trim_end().into()
}

fn sandboxes(status: &ServiceStatus) -> &'static str {
    let sandboxd = status.daemons.iter().find(|daemon| daemon.name == "sandboxd");
    match sandboxd.is_some_and(|daemon| daemon.state == "running" && daemon.problem.is_none()) {
        _ if !status.isolated => "NOT isolated",
        true => "isolated; the engine answers",
        false => "unavailable",
    }
}

fn model_text(ServerModel { provider, model, problem, .. }: &ServerModel) -> String {
    match (model.is_empty(), problem.is_empty()) {
        (true, _) => "none; set one up in the console, or with `redstone ai set`".into(),
        (false, true) => format!("{model} ({provider})"),
        (false, false) => format!("{model} ({provider}) cannot be used: {problem}"),
    }
}

fn backups_text(backups: &Backups) -> String {
    match (backups.state.as_str(), backups.files.first()) {
        ("off", _) => "not scheduled; set backup.dir".into(),
        (state, None) => format!("{state}; there is none yet"),
        (state, Some(newest)) => {
            format!("{state}; the newest is {}/{}", backups.folder, newest.name)
        }
    }
}

fn row(daemon: &DaemonStatus) -> [String; 6] {
    let confinement = daemon.confinement.map_or("-".into(), |confinement| {
        let landlock = format!("Landlock {}", confinement.landlock_abi);
        let parts = [
            (confinement.own_uid, "own uid"),
            (confinement.chroot, "chroot"),
            (confinement.landlock_abi > 0, landlock.as_str()),
            (confinement.seccomp, "seccomp"),
        ];
        parts.iter().filter_map(|(on, name)| on.then_some(*name)).collect::<Vec<_>>().join(", ")
    });
    [
        daemon.name.clone(),
        daemon.state.replace('_', " "),
        daemon.pid.map_or("-".into(), |pid| pid.to_string()),
        daemon.uid.to_string(),
        daemon.restarts.to_string(),
        confinement,
    ]
}
