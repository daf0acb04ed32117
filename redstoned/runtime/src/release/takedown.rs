//! Takes an app off its address: at its owner's wish, with its owner, or with its project.

use redstone_common::Result;
use redstone_common::ids::ProjectId;
use redstone_common::request_id::to_the_end;

use super::app::App;
use super::apps::Apps;
use super::records;

impl Apps {
    /// Idempotent.
    pub async fn unpublish(&self, project: &ProjectId) -> Result<()> {
        let (apps, Some(app)) = (self.clone(), self.get(project)) else { return Ok(()) };
        to_the_end(async move {
            let (_turn, project) = (app.take_turn().await, app.project.clone());
            apps.services.db.call(move |db| records::take_offline(db, &project)).await?;
            apps.follow_record(&app).await
        })
        .await
    }

    /// Call this when a user has been disabled or enabled, an admin has stopped or started an app,
    /// or a project has a new owner.
    pub async fn follow_owners(&self) -> Result<()> {
        let mut followed = Ok(());
        for app in self.all() {
            let project = app.project.clone();
            let now = self.services.db.read(move |db| records::app(db, &project)).await;
            let Ok(now) = now else { continue };
            let before = app.state().record.clone();
            if (&now.owner, now.is_suspended) != (&before.owner, before.is_suspended) {
                // Its address, or its former owner's visits, go at once, even in the middle of a switch.
                app.update(|state| {
                    state.record.is_suspended |= now.is_suspended;
                    state.record.owner = now.owner;
                });
                let _ = self.services.routes.publish().await;
                let _turn = app.take_turn().await;
                followed = followed.and(self.follow_record(&app).await);
            }
        }
        followed
    }

    async fn follow_record(&self, app: &App) -> Result<()> {
        app.reload().await?;
        // If previewd is away, it has no route when it is back.
        let _ = self.services.routes.publish().await;
        if app.state().served().is_none() {
            self.stop_server(app).await;
            app.update(|state| (state.gate, state.trouble) = (None, None));
        }
        Ok(())
    }

    /// Call this when a project is deleted, once nothing new can find it.
    pub(crate) async fn forget(&self, project: &ProjectId) {
        let Some(app) = self.remove(project) else { return };
        let _turn = app.take_turn().await;
        app.update(|state| (state.record.is_online, state.record.undo) = (false, None));
        let _ = self.services.routes.publish().await;
        self.stop_server(&app).await;
        self.services.routes.table().set_app(&app.route, None);
        let id = project.clone();
        // If this fails, they go with the project's row.
        let _ = self.services.db.call(move |db| records::remove_releases(db, &id)).await;
        self.storage.untidy.notify_one();
    }
}
