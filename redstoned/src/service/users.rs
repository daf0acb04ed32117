//! What admins do: adding, changing and deleting users, and reading the audit log.

use redstone_common::{Code, Error, Result};
use redstone_proto::v1;

use super::Service;
use crate::accounts::audit::Target;
use crate::accounts::credentials::{self, Kind};
use crate::accounts::users::{self, User};
use crate::caller::Caller;
use crate::names::quoted;
use crate::{catalog, paging, wire};

impl Service {
    pub async fn get_self(&self, caller: &Caller, _: v1::GetSelfRequest) -> Result<v1::User> {
        Ok(self.describe_user(&caller.user))
    }

    pub async fn create_user(
        &self,
        caller: &Caller,
        request: v1::CreateUserRequest,
    ) -> Result<v1::User> {
        caller.require_admin()?;
        let name = users::parse_name(&request.name)?;
        let hash = match request.password.is_empty() {
            true => None,
            false => Some(self.passwords.hash(request.password).await?),
        };
        let wanted = name.clone();
        let adding = self.db.call(move |db| {
            let db = db.transaction()?;
            let id = users::add(&db, &wanted, request.admin)?;
            hash.map_or(Ok(()), |hash| users::set_password(&db, &id, &hash))?;
            db.commit().map(|()| id)
        });
        let user = self.user(adding.await.map_err(or_taken(&name))?.as_str()).await?;
        let action = if user.admin { "user.create_admin" } else { "user.create" };
        self.audit(caller, action, Target::User(&user)).await;
        let invite_url = if user.has_password { String::new() } else { self.invite(&user).await? };
        Ok(v1::User { invite_url, ..self.describe_user(&user) })
    }

    pub async fn list_users(
        &self,
        caller: &Caller,
        request: v1::ListUsersRequest,
    ) -> Result<v1::UserList> {
        caller.require_admin()?;
        let size = paging::size(request.page_size);
        let found = self.db.call(move |db| users::list(db, &request.page_token, size + 1)).await?;
        let keyed = found.iter().map(|user| (&user.name, self.describe_user(user)));
        let (users, next_page_token) = paging::cut(keyed, size);
        Ok(v1::UserList { users, next_page_token })
    }

    pub async fn update_user(
        &self,
        caller: &Caller,
        request: v1::UpdateUserRequest,
    ) -> Result<v1::User> {
        caller.require_admin()?;
        let user = self.user(&request.user).await?;
        if request.admin == Some(false) || request.disabled == Some(true) {
            spare_first_admin(&user)?;
        }
        let (id, change) = (user.id.clone(), request.clone());
        let updating = self.db.call(move |db| {
            let db = db.transaction()?;
            users::update(&db, &id, &change)?;
            if change.reset {
                credentials::revoke_all(&db, Kind::Invite, &id, None)?;
            }
            db.commit()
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
        let user = self.user(user.id.as_str()).await?;
        let invite_url = if request.reset { self.invite(&user).await? } else { String::new() };
        Ok(v1::User { invite_url, ..self.describe_user(&user) })
    }

    pub async fn delete_user(&self, caller: &Caller, request: v1::UserRequest) -> Result<v1::User> {
        caller.require_admin()?;
        let user = self.user(&request.user).await?;
        spare_first_admin(&user)?;
        let id = user.id.clone();
        let deleting = self.db.call(move |db| {
            let db = db.transaction()?;
            let projects = catalog::bequeath(&db, &id)?;
            users::remove(&db, &id)?;
            db.commit().map(|()| projects)
        });
        let projects = deleting.await?;
        self.audit(caller, "user.delete", Target::User(&user)).await;
        // They know their previews' addresses, and may hold passes for them.
        for project in projects {
            self.tasks.cancel(&project, None).await;
            if let Err(error) = self.runtime.stop_preview(&project).await {
                tracing::warn!(%project, "cannot stop the preview: {error}");
            }
        }
        Ok(self.describe_user(&user))
    }

    pub async fn list_audit(
        &self,
        caller: &Caller,
        request: v1::ListAuditRequest,
    ) -> Result<v1::AuditList> {
        caller.require_admin()?;
        let (after, size) = (paging::after(&request.page_token)?, paging::size(request.page_size));
        let (entries, next_page_token) = paging::cut(self.log.list(after, size + 1).await?, size);
        Ok(v1::AuditList { entries, next_page_token })
    }

    /// By id or by name.
    pub(super) async fn user(&self, user: &str) -> Result<User> {
        let wanted = user.to_owned();
        self.db.call(move |db| users::find(db, &wanted)).await?.ok_or_else(|| {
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

fn spare_first_admin(user: &User) -> Result<()> {
    if user.is_first_admin() {
        let reason = "the command line acts as that user";
        let message = format!("{} is the first admin, and must stay one: {reason}", user.name);
        return Err(Error::new(Code::PermissionDenied, message));
    }
    Ok(())
}

pub(super) fn or_taken(name: &str) -> impl Fn(Error) -> Error {
    move |error| match error.code {
        Code::AlreadyExists => Error::new(error.code, format!("a user is already called {name}")),
        _ => error,
    }
}
