//! The list of published apps that a user may open.

use redstone_common::Result;
use redstone_common::ids::ProjectId;
use redstone_proto::v1;
use redstone_runtime::AppState;
use rusqlite::Row;

use super::Service;
use crate::access::Caller;
use crate::paging::Page;
use crate::rows::id_at;
use crate::wire;

const ONLINE: &str = "SELECT project_id, apps.name, users.name,
        EXISTS (SELECT 1 FROM roles WHERE project = project_id AND user = ?1)
    FROM apps JOIN projects ON projects.id = project_id JOIN users ON users.id = owner
    WHERE online AND (access != 'private' OR owner = ?1) AND apps.name > ?2 ORDER BY apps.name";

impl Service {
    pub async fn list_team_apps(
        &self,
        caller: &Caller,
        request: v1::ListTeamAppsRequest,
    ) -> Result<v1::TeamAppList> {
        let user = &caller.user.id;
        let page: Page<String> = Page::of("apps", user, request.page_size, &request.page_token)?;
        let keys = [user.to_string(), page.after.clone().unwrap_or_default()];
        let read = |row: &Row| Ok((id_at(row, 0)?, row.get(1)?, row.get(2)?, row.get(3)?));
        let online: Vec<(ProjectId, String, String, bool)> = self
            .db
            .read(move |db| db.prepare_cached(ONLINE)?.query_map(keys, read)?.collect())
            .await?;
        let served = online.into_iter().filter_map(|(project, name, owner, has_role)| {
            let status = self.runtime.apps().status(&project);
            let is_listed =
                status.state != AppState::Suspended && caller.scope.reaches(Some(&project));
            let app = v1::TeamApp {
                published_at: wire::time(status.live.filter(|_| is_listed)?.created_at),
                name: name.clone(),
                url: status.url,
                owner,
                access: status.settings.access.as_str().into(),
                project_id: if has_role { project.to_string() } else { String::new() },
            };
            Some((name, app))
        });
        let (apps, next_page_token) = page.cut(served);
        Ok(v1::TeamAppList { apps, next_page_token })
    }
}
