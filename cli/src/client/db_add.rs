//! `redstone db add`.

use redstone_common::Result;
use redstone_proto::v1::{self, add_database_event::Event};

use super::api::{Api, answer, cut_short, next};
use super::show::Watcher;
use crate::output::{Exit, Output};

pub async fn run(api: &Api, project: &str, out: &Output) -> Result<Exit> {
    let request = v1::ProjectRequest { project: project.into() };
    let mut events = answer(api.postgres().add_database(request)).await?;
    let mut watcher = Watcher::new(out, false);
    loop {
        match next(&mut events).await?.ok_or_else(cut_short)?.event {
            Some(Event::Progress(progress)) => watcher.show(progress),
            Some(Event::Result(result)) => {
                let has = if result.added { "now has" } else { "already has" };
                let text =
                    format!("{project} {has} PostgreSQL {}. {}", result.version, result.note);
                return Ok(out.result(&result, text));
            }
            None => {}
        }
    }
}
