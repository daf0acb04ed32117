//! Gives a project PostgreSQL.

use redstone_common::Result;
use redstone_proto::v1::{self, add_database_event::Event};

use super::Service;
use crate::access::Authorized;
use crate::catalog::Project;
use crate::streams::{Events, produce, relay, send};

const NOTE: &str = "The app finds it in DATABASE_URL. SQLite files in its data folder are kept, \
    and their rows are not copied unless its own migrations do that, as the fullstack starter's do.";

impl Service {
    pub async fn add_database(
        &self,
        project: Authorized<Project>,
        _: v1::ProjectRequest,
    ) -> Result<Events<v1::AddDatabaseEvent>> {
        let runtime = self.runtime.clone();
        Ok(produce(|to| async move {
            let progress = |news| v1::AddDatabaseEvent { event: Some(Event::Progress(news)) };
            let adding =
                |news| async move { runtime.data().add_postgres(&project.id, &news).await };
            let (added, version) = relay(&to, progress, adding).await?;
            let result = v1::AddedDatabase { added, version, note: NOTE.into() };
            send(&to, v1::AddDatabaseEvent { event: Some(Event::Result(result)) }).await
        }))
    }
}
