//! What admins see of everyone's use of the server, and their hold on anyone's app.
//!
//! Nothing here makes an `Authorized<Project>`, so no project's name or content can come out (U3).

use redstone_common::{Code, Error, Result, blocking};
use redstone_proto::v1;

use super::Service;
use crate::access::{Admission, Caller};
use crate::accounts::audit::Target;
use crate::accounts::hosted::{self, Hosted};
use crate::accounts::users::{self, User};
use crate::names::quoted;
use crate::paging::Page;
use crate::tasks::this_month;

impl Service {
    pub async fn list_usage(
        &self,
        _: &Caller,
        request: v1::ListUsageRequest,
    ) -> Result<v1::UsageList> {
        let page = Page::of("usage", "the server", request.page_size, &request.page_token)?;
        let (after, most): (String, _) = (page.after.clone().unwrap_or_default(), page.size + 1);
        let found = match request.user.as_str() {
            "" => self.db.read(move |db| users::list(db, &after, most)).await?,
            user => vec![self.user(user).await?],
        };
        let (found, next_page_token) =
            page.cut(found.into_iter().map(|user| (user.name.clone(), user)));
        let (month, mut users) = (this_month(), Vec::new());
        for user in found {
            users.push(self.usage_of(user, &month).await?);
        }
        let quota = &self.settings.quota;
        let (projects, storage_mb, previews) = (quota.projects, quota.storage_mb, quota.previews);
        Ok(v1::UsageList {
            users,
            next_page_token,
            defaults: Some(v1::Quotas { projects, storage_mb, previews }),
            month,
            monthly_budget: self.tasks.spending.monthly_budget,
        })
    }

    async fn usage_of(&self, user: User, month: &str) -> Result<v1::UserUsage> {
        let (quotas, measured) = (self.quotas.clone(), user.clone());
        let usage = blocking(move || quotas.usage(measured)).await?;
        let apps = self.hosted_by(Some(&user)).await?;
        Ok(v1::UserUsage {
            projects: usage.projects as u32,
            storage_bytes: usage.storage_bytes,
            previews: usage.previews as u32,
            apps: apps.iter().filter(|app| app.is_published).count() as u32,
            spent: self.tasks.spending.of_user(&user.id, month).await?,
            user: Some(self.describe_user(&user)),
        })
    }

    pub async fn list_hosted_apps(
        &self,
        _: &Caller,
        request: v1::ListHostedAppsRequest,
    ) -> Result<v1::HostedAppList> {
        let page = Page::of("apps", "the server", request.page_size, &request.page_token)?;
        let owner = match request.user.as_str() {
            "" => None,
            user => Some(self.user(user).await?),
        };
        let all = self.hosted_by(owner.as_ref()).await?.into_iter();
        let after: &str = page.after.as_ref().map_or("", String::as_str);
        // The space sorts before every character of a name, so the keys keep the list's order.
        let keyed = all.map(|app| (format!("{} {}", app.name, app.project), app));
        let (apps, next_page_token) = page.cut(keyed.filter(|(key, _)| key.as_str() > after));
        let apps = apps.into_iter().map(|app| self.describe_hosted(app)).collect();
        Ok(v1::HostedAppList { apps, next_page_token })
    }

    pub async fn update_hosted_app(
        &self,
        caller: &Caller,
        request: v1::UpdateHostedAppRequest,
    ) -> Result<v1::HostedApp> {
        let app = self.hosted(request.name).await?;
        let unsaid = || Error::invalid("say whether the app is to be stopped");
        let (is_stopped, project) = (request.stopped.ok_or_else(unsaid)?, app.project.clone());
        let admission = Admission::of_admin(&self.db, caller)?;
        admission.write(move |db| hosted::set_stopped(db, &project, is_stopped)).await?;
        let action = if is_stopped { "app.stop" } else { "app.start" };
        self.audit(caller, action, Target::Project(&app.project)).await;
        self.runtime.apps().follow_owners().await?;
        Ok(self.describe_hosted(Hosted { is_stopped, ..app }))
    }

    pub async fn unpublish_hosted_app(
        &self,
        caller: &Caller,
        request: v1::HostedAppRequest,
    ) -> Result<v1::HostedApp> {
        let app = self.hosted(request.name).await?;
        self.runtime.apps().unpublish(&app.project).await?;
        self.audit(caller, "app.unpublish", Target::Project(&app.project)).await;
        Ok(self.describe_hosted(app))
    }

    /// Everyone's, without a user.
    pub(super) async fn hosted_by(&self, owner: Option<&User>) -> Result<Vec<Hosted>> {
        let owner = owner.map(|user| user.id.clone());
        self.db.read(move |db| hosted::list(db, owner.as_ref())).await
    }

    async fn hosted(&self, name: String) -> Result<Hosted> {
        let unknown = format!("no app is published as {}", quoted(&name));
        let found = self.db.read(move |db| hosted::find(db, &name)).await?;
        found.ok_or_else(|| Error::new(Code::NotFound, unknown))
    }

    pub(super) fn describe_hosted(&self, app: Hosted) -> v1::HostedApp {
        let status = self.runtime.apps().status(&app.project);
        v1::HostedApp {
            url: self.settings.origins.app_url(&self.settings.apps, &app.name),
            name: app.name,
            owner: app.owner,
            project_id: app.project.to_string(),
            state: status.state.as_str().into(),
            access: status.settings.access.as_str().into(),
            always_on: status.settings.always_on,
            stopped: app.is_stopped,
        }
    }
}
