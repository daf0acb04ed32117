//! What admins do: adding, changing and deleting users.

use futures_util::FutureExt;
use futures_util::future::join_all;
use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result, blocking};
use redstone_proto::v1;

use super::Service;
use crate::access::{Admission, Caller, RECHECK};
use crate::accounts::audit::Target;
use crate::accounts::credentials::{self, Kind};
use crate::accounts::limits::{Limit, PerQuota};
use crate::accounts::users::{self, Changes, FIRST_ADMIN, User};
use crate::names::quoted;
use crate::paging::Page;
use crate::{catalog, wire};

impl Service {
    pub async fn get_self(&self, caller: &Caller, _: v1::GetSelfRequest) -> Result<v1::User> {
        Ok(self.describe_user(&caller.user))
    }

    pub async fn create_user(
        &self,
        caller: &Caller,
        request: v1::CreateUserRequest,
    ) -> Result<v1::User> {
        let name = users::parse_name(&request.name)?;
        let hash = match request.password.is_empty() {
            true => None,
            false => Some(self.passwords.hash(request.password).await?),
        };
        let wanted = name.clone();
        let admission = Admission::of_admin(&self.db, caller)?;
        let adding = admission.write(move |db| {
            let id = users::add(db, &wanted, request.admin)?;
            hash.map_or(Ok(()), |hash| users::set_password(db, &id, &hash))?;
            Ok(id)
        });
        let user = self.user(adding.await.map_err(users::or_taken(&name))?.as_str()).await?;
        let action = if user.admin { "user.create_admin" } else { "user.create" };
        self.audit(caller, action, Target::User(&user)).await;
        if user.has_password {
            Ok(self.describe_user(&user))
        } else {
            self.with_link(caller, &user).await
        }
    }

    pub async fn list_users(
        &self,
        _: &Caller,
        request: v1::ListUsersRequest,
    ) -> Result<v1::UserList> {
        let page = Page::of("users", "the server", request.page_size, &request.page_token)?;
        let (after, most): (String, _) = (page.after.clone().unwrap_or_default(), page.size + 1);
        let found = self.db.read(move |db| users::list(db, &after, most)).await?;
        let keyed = found.iter().map(|user| (user.name.clone(), self.describe_user(user)));
        let (users, next_page_token) = page.cut(keyed);
        Ok(v1::UserList { users, next_page_token })
    }

    pub async fn update_user(
        &self,
        caller: &Caller,
        request: v1::UpdateUserRequest,
    ) -> Result<v1::User> {
        let user = self.user(&request.user).await?;
        if request.admin == Some(false) || request.disabled == Some(true) {
            spare_first_admin(&user)?;
        }
        let v1::UpdateUserRequest { admin, disabled, reset, cancel_link, stop_work, .. } = request;
        let limits = limits_asked(&request)?;
        let (id, changes) = (user.id.clone(), Changes { admin, disabled, limits });
        // Also on enabling, for the sessions of a user whom an earlier release disabled.
        let signs_out = request.disabled.is_some_and(|disabled| disabled || user.disabled);
        let loses_rights = signs_out || request.admin == Some(false);
        let shared = match disabled == Some(true) && !user.disabled {
            true => self.shared_with(&user.id).await?,
            false => Vec::new(),
        };
        let admission = Admission::of_admin(&self.db, caller)?;
        let updating = admission.write(move |db| {
            users::update(db, &id, &changes)?;
            if signs_out {
                credentials::revoke_all(db, Kind::Session, &id, None)?;
            }
            if signs_out || reset || cancel_link {
                credentials::revoke_all(db, Kind::Invite, &id, None)?;
            }
            if loses_rights {
                credentials::revoke_issued_by(db, &id)?;
            }
            Ok(())
        });
        updating.await?;
        let actions = [
            request.admin.map(|admin| if admin { "user.promote" } else { "user.demote" }),
            request.disabled.map(|off| if off { "user.disable" } else { "user.enable" }),
            reset.then_some("user.reset"),
            cancel_link.then_some("user.cancel_link"),
            stop_work.then_some("user.stop_work"),
        ];
        for action in actions.into_iter().flatten() {
            self.audit(caller, action, Target::User(&user)).await;
        }
        let after = self.user(user.id.as_str()).await?;
        if limits != PerQuota::default() {
            let change =
                Target::Quotas { before: &user, after: &after, defaults: &self.settings.quota };
            self.audit(caller, "user.quotas", change).await;
        }
        self.readdress_previews(shared).await;
        if stop_work {
            self.stop_work_in(self.projects_of(&user).await?).await;
        }
        if request.disabled == Some(true) {
            self.clone().stop_disabled_users().await;
            // A call of theirs that is under way can still start something, until it is next checked.
            let service = self.clone();
            tokio::spawn(tokio::time::sleep(2 * RECHECK).then(|()| service.stop_disabled_users()));
        }
        if request.disabled.is_some() {
            self.runtime.apps().follow_owners().await?;
        }
        if reset { self.with_link(caller, &after).await } else { Ok(self.describe_user(&after)) }
    }

    /// The user, with a new link on which they choose a password.
    async fn with_link(&self, caller: &Caller, user: &User) -> Result<v1::User> {
        let invite_url = self.invite(caller, user).await?;
        Ok(v1::User { invite_url, ..self.describe_user(&self.user(user.id.as_str()).await?) })
    }

    pub async fn plan_user_deletion(
        &self,
        _: &Caller,
        request: v1::UserRequest,
    ) -> Result<v1::UserDeletion> {
        let user = self.user(&request.user).await?;
        spare_first_admin(&user)?;
        let id = user.id.to_string();
        let tokens = self.db.read(move |db| credentials::list(db, Kind::Token, &id)).await?;
        let apps = self.hosted_by(Some(&user)).await?.into_iter().filter(|app| app.is_published);
        let plan = v1::UserDeletion {
            user: user.name.clone(),
            heir: self.user(FIRST_ADMIN).await?.name,
            projects: self.projects_of(&user).await?.len() as u32,
            app_urls: apps.map(|app| self.describe_hosted(app).url).collect(),
            tokens: tokens.len() as u32,
            consequences: Vec::new(),
        };
        Ok(v1::UserDeletion { consequences: consequences(&plan, &user), ..plan })
    }

    async fn projects_of(&self, user: &User) -> Result<Vec<ProjectId>> {
        let (quotas, user) = (self.quotas.clone(), user.clone());
        blocking(move || quotas.projects_of(user)).await
    }

    pub async fn delete_user(&self, caller: &Caller, request: v1::UserRequest) -> Result<v1::User> {
        let user = self.user(&request.user).await?;
        spare_first_admin(&user)?;
        let (id, shared) = (user.id.clone(), self.shared_with(&user.id).await?);
        let admission = Admission::of_admin(&self.db, caller)?;
        let deleting = admission.write(move |db| {
            let projects = catalog::bequeath(db, &id)?;
            credentials::revoke_issued_by(db, &id)?;
            users::remove(db, &id).map(|()| projects)
        });
        let projects = deleting.await?;
        self.audit(caller, "user.delete", Target::User(&user)).await;
        self.readdress_previews(shared).await;
        // They know their previews' addresses, and may hold passes for them.
        self.stop_work_in(projects.clone()).await;
        for project in &projects {
            self.runtime.apps().unpublish(project).await?;
        }
        Ok(self.describe_user(&user))
    }

    /// Stops the tasks and previews of every disabled user.
    pub(super) async fn stop_disabled_users(self) {
        match self.catalog.of_disabled_users().await {
            Ok(projects) => self.stop_work_in(projects).await,
            Err(error) => tracing::warn!("cannot find the projects of disabled users: {error}"),
        }
    }

    async fn stop_work_in(&self, projects: Vec<ProjectId>) {
        let stop = |project: ProjectId| async move {
            self.tasks.cancel(&project, None).await;
            if let Err(error) = self.runtime.stop_preview(&project).await {
                tracing::warn!(%project, "cannot stop the preview: {error}");
            }
        };
        join_all(projects.into_iter().map(stop)).await;
    }

    /// By id or by name.
    pub(super) async fn user(&self, user: &str) -> Result<User> {
        let wanted = user.to_owned();
        self.db.read(move |db| users::find(db, &wanted)).await?.ok_or_else(|| {
            let message = format!("there is no user {}; see `redstone user ls`", quoted(user));
            Error::new(Code::NotFound, message)
        })
    }

    pub(super) fn describe_user(&self, user: &User) -> v1::User {
        let allowance = user.allowance(&self.settings.quota);
        v1::User {
            id: user.id.to_string(),
            name: user.name.clone(),
            admin: user.admin,
            created_at: wire::time(user.created_at),
            disabled: user.disabled,
            has_password: user.has_password,
            quotas: Some(v1::Quotas {
                projects: allowance.projects.unwrap_or(0),
                storage_mb: allowance.storage_mb.unwrap_or(0),
                previews: allowance.previews.unwrap_or(0),
            }),
            invite_url: String::new(),
            quota_modes: Some(v1::QuotaModes {
                projects: user.limits.projects.mode().into(),
                storage_mb: user.limits.storage_mb.mode().into(),
                previews: user.limits.previews.mode().into(),
            }),
            first_admin: user.is_first_admin(),
            link_expires_at: user.link_expires_at.map(wire::time).unwrap_or_default(),
            sign_on: user.sign_on,
            email: user.email.clone(),
        }
    }
}

fn limits_asked(request: &v1::UpdateUserRequest) -> Result<PerQuota<Option<Limit>>> {
    let numbers = request.quotas.unwrap_or_default();
    let modes = request.quota_modes.clone().unwrap_or_default();
    Ok(PerQuota {
        projects: Limit::asked(numbers.projects, &modes.projects)?,
        storage_mb: Limit::asked(numbers.storage_mb, &modes.storage_mb)?,
        previews: Limit::asked(numbers.previews, &modes.previews)?,
    })
}

fn consequences(plan: &v1::UserDeletion, user: &User) -> Vec<String> {
    let (heir, urls) = (&plan.heir, plan.app_urls.join(", "));
    let handed_over =
        "with files, history, secrets and data. Members stay. Running tasks and previews stop.";
    let unpublished = format!("No data is lost, and {heir} can publish again.");
    let projects = match plan.projects {
        0 => "They own no projects.".into(),
        1 => format!("Their project passes to {heir}, {handed_over}"),
        count => format!("Their {count} projects pass to {heir}, {handed_over}"),
    };
    let apps = match plan.app_urls.len() {
        0 => "They have no published apps.".into(),
        1 => format!("Their published app goes offline: {urls}. {unpublished}"),
        count => format!("Their {count} published apps go offline: {urls}. {unpublished}"),
    };
    let mut all = vec![projects, apps];
    all.push(match plan.tokens {
        0 => "Their sessions and preview links end.".into(),
        1 => "Their token, sessions and preview links end.".into(),
        count => format!("Their {count} tokens, sessions and preview links end."),
    });
    if user.admin {
        all.push("So do the tokens and links that they made for other users.".into());
    }
    if user.sign_on {
        let again = "They get a new, empty account if the sign-on provider lets them in again.";
        all.push(format!("{again} To keep them out, disable them instead."));
    }
    all
}

fn spare_first_admin(user: &User) -> Result<()> {
    if user.is_first_admin() {
        let reason = "the command line acts as that user";
        let message = format!("{} is the first admin, and must stay one: {reason}", user.name);
        return Err(Error::new(Code::PermissionDenied, message));
    }
    Ok(())
}
