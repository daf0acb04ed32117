//! What admins do: adding, changing and deleting users, and reading the audit log.

use futures_util::FutureExt;
use futures_util::future::join_all;
use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result};
use redstone_proto::v1;

use super::Service;
use crate::access::{Admission, Caller, RECHECK};
use crate::accounts::audit::{Entry, Target};
use crate::accounts::credentials::{self, Kind};
use crate::accounts::users::{self, Changes, User};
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
        let invite_url =
            if user.has_password { String::new() } else { self.invite(caller, &user).await? };
        Ok(v1::User { invite_url, ..self.describe_user(&user) })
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
        let v1::UpdateUserRequest { admin, disabled, reset, quotas, .. } = request;
        let v1::QuotaChanges { projects, storage_mb, previews } = quotas.unwrap_or_default();
        let (id, changes) =
            (user.id.clone(), Changes { admin, disabled, projects, storage_mb, previews });
        // Also on enabling, for the sessions of a user whom an earlier release disabled.
        let signs_out = request.disabled.is_some_and(|disabled| disabled || user.disabled);
        let loses_rights = signs_out || request.admin == Some(false);
        let admission = Admission::of_admin(&self.db, caller)?;
        let updating = admission.write(move |db| {
            users::update(db, &id, &changes)?;
            if signs_out {
                credentials::revoke_all(db, Kind::Session, &id, None)?;
            }
            if signs_out || reset {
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
            request.quotas.map(|_| "user.quotas"),
            request.reset.then_some("user.reset"),
        ];
        for action in actions.into_iter().flatten() {
            self.audit(caller, action, Target::User(&user)).await;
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
        let user = self.user(user.id.as_str()).await?;
        let invite_url =
            if request.reset { self.invite(caller, &user).await? } else { String::new() };
        Ok(v1::User { invite_url, ..self.describe_user(&user) })
    }

    pub async fn delete_user(&self, caller: &Caller, request: v1::UserRequest) -> Result<v1::User> {
        let user = self.user(&request.user).await?;
        spare_first_admin(&user)?;
        let id = user.id.clone();
        let admission = Admission::of_admin(&self.db, caller)?;
        let deleting = admission.write(move |db| {
            let projects = catalog::bequeath(db, &id)?;
            credentials::revoke_issued_by(db, &id)?;
            users::remove(db, &id).map(|()| projects)
        });
        let projects = deleting.await?;
        self.audit(caller, "user.delete", Target::User(&user)).await;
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

    pub async fn list_audit(
        &self,
        _: &Caller,
        request: v1::ListAuditRequest,
    ) -> Result<v1::AuditList> {
        let page = Page::of("entries", "the audit log", request.page_size, &request.page_token)?;
        let found = self.log.list(page.after, page.size + 1).await?;
        let (entries, next_page_token) =
            page.cut(found.into_iter().map(|one| (one.number, describe_entry(one))));
        Ok(v1::AuditList { entries, next_page_token })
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
        }
    }
}

fn describe_entry(Entry { number, at, user, action, target, via }: Entry) -> v1::AuditEntry {
    v1::AuditEntry { id: number.to_string(), at: wire::time(at), user, action, target, via }
}

fn spare_first_admin(user: &User) -> Result<()> {
    if user.is_first_admin() {
        let reason = "the command line acts as that user";
        let message = format!("{} is the first admin, and must stay one: {reason}", user.name);
        return Err(Error::new(Code::PermissionDenied, message));
    }
    Ok(())
}
