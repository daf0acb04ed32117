//! What the service's commands do while the others go to a Redstone on another machine.

use redstone_common::{Code, Error, Result};
use redstone_proto::v1::{GetServerRequest, ServerInfo};
use serde_json::json;

use crate::client::api::{Api, answer};
use crate::output::{Exit, Output, table};
use crate::remote::address::Address;
use crate::remote::logins::variable;
use crate::remote::target::Target;

/// For a command that makes or starts a Redstone here, which nobody can mean for another machine.
pub fn say_that_it_is_local(out: &Output) {
    if let Ok(Target::Elsewhere(url)) = Target::find() {
        out.note(format!("This command acts on this machine, and not on {url}."));
    }
}

/// For one that controls a running Redstone, and so must not reach the wrong one.
pub fn refusal(url: &Address) -> Error {
    let way_back = match variable("REDSTONE_URL") {
        Some(_) => "unset REDSTONE_URL",
        None => "name its home in REDSTONE_HOME",
    };
    let message = format!(
        "this command works only on the machine where Redstone runs, and commands now go to \
         {url}; run it there, or for a Redstone on this machine {way_back}"
    );
    Error::new(Code::UnsupportedOperation, message)
}

/// As much of the status as the API gives.
pub async fn status(url: Address, out: &Output) -> Result<Exit> {
    let api = Api::of(&Target::Elsewhere(url.clone())).await?;
    let ServerInfo { version, isolated, provider, model, daemons, .. } =
        answer(api.server().get_server(GetServerRequest {})).await?;
    let ready = daemons.iter().all(|daemon| daemon.state == "running");
    let headline = format!("Redstone {version} is {}.", if ready { "ready" } else { "not ready" });
    let models_name =
        if model.is_empty() { "none".into() } else { format!("{model} ({provider})") };
    let facts = table([
        ["API".into(), url.to_string()],
        ["Sandboxes".into(), if isolated { "isolated" } else { "NOT isolated" }.into()],
        ["Model".into(), models_name],
    ]);
    let states =
        table(daemons.iter().map(|it| [&it.name, &it.state, &it.problem].map(String::from)));
    let value = json!({
        "ready": ready,
        "isolated": isolated,
        "api_url": url,
        "version": version,
        "daemons": daemons,
        "model": {"provider": provider, "model": model},
    });
    Ok(out.result(&value, [headline, facts, states].join("\n\n").trim_end()))
}
