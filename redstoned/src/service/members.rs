//! A project's members: who they are, what they have been doing, and which of them owns it.

use futures_util::future::join_all;
use redstone_common::ids::{ProjectId, UserId};
use redstone_common::request_id::to_the_end;
use redstone_common::{Code, Error, Result, blocking};
use redstone_proto::v1;
use redstone_runtime::{PreviewState, Progress};
use tokio::runtime::Handle;

use super::Service;
use crate::access::members::{self, Member};
use crate::access::{Action, Authorized, Role, Subject};
use crate::accounts::credentials::{self, Kind};
use crate::accounts::users::{self, User};
use crate::catalog::{self, Project};
use crate::names::quoted;
use crate::streams::{Events, produce, send};
use crate::wire;

const MOST_MEMBERS: usize = 200;
const EDITORS_READ_SECRETS: &str = "An editor's code can read the preview's unbound secrets: its \
    secret files, and every secret that is not bound to a host. Bind a key to keep its value from them.";

impl Service {
    pub async fn list_members(
        &self,
        project: Authorized<Project>,
        _: v1::ProjectRequest,
    ) -> Result<v1::MemberList> {
        let all = self.db.read(move |db| members::list(db, &project.id)).await?;
        Ok(v1::MemberList { members: all.into_iter().map(describe).collect() })
    }

    pub async fn add_member(
        &self,
        project: Authorized<Project>,
        request: v1::AddMemberRequest,
    ) -> Result<v1::Member> {
        let role: Role = request.role.parse()?;
        if role == Role::Owner {
            return Err(Error::invalid(
                "a project has one owner; hand it over with `redstone member transfer`",
            ));
        }
        let user = self.colleague(&project, &request.user).await?;
        project.about(Subject::Member(user.clone(), Some(role)));
        let (id, newcomer) = (project.id.clone(), user.id.clone());
        let adding = project.admission.write(move |db| {
            let all = members::list(db, &id)?;
            let others = all.iter().filter(|it| it.id != newcomer && it.role != Role::Owner);
            let has_room = others.count() < MOST_MEMBERS;
            has_room.then(|| members::set(db, &id, &newcomer, role)).transpose()
        });
        adding.await?.ok_or_else(|| {
            let message = format!("a project has at most {MOST_MEMBERS} members; remove one first");
            Error::new(Code::LimitExceeded, message)
        })?;
        let warning = if role == Role::Editor { EDITORS_READ_SECRETS } else { "" };
        let member = Member { id: user.id, name: user.name, role, is_disabled: user.disabled };
        Ok(v1::Member { warning: warning.into(), ..describe(member) })
    }

    pub async fn remove_member(
        &self,
        project: Authorized<Project>,
        request: v1::MemberRequest,
    ) -> Result<v1::Member> {
        let wanted = request.user.clone();
        let user = self.db.read(move |db| users::find(db, &wanted)).await?;
        if user.as_ref().is_none_or(|user| user.id != project.caller.user.id) {
            project.refine(Action::RemoveMember)?;
        }
        let unknown = format!("the project has no member {}", quoted(&request.user));
        let unknown = Error::new(Code::NotFound, unknown);
        let user = user.ok_or_else(|| unknown.clone())?;
        project.about(Subject::Member(user.clone(), None));
        let service = self.clone();
        to_the_end(async move {
            let (id, leaver) = (project.id.clone(), user.id.clone());
            let removing = project.admission.write(move |db| {
                let role = members::role(db, &id, &leaver)?;
                if role.is_some_and(|role| role != Role::Owner) {
                    members::remove(db, &id, &leaver)?;
                    credentials::revoke_for_project(db, Kind::Token, &leaver, &id)?;
                }
                Ok(role)
            });
            let role = removing.await?.ok_or(unknown)?;
            if role == Role::Owner {
                return Err(Error::invalid("a project keeps its owner; hand it over first"));
            }
            project.admission.waive();
            service.readdress_previews(vec![project.id.clone()]).await;
            Ok(describe(Member { id: user.id, name: user.name, role, is_disabled: user.disabled }))
        })
        .await
    }

    pub async fn transfer_project(
        &self,
        project: Authorized<Project>,
        request: v1::MemberRequest,
    ) -> Result<v1::TransferredProject> {
        let mut heir = self.colleague(&project, &request.user).await?;
        if heir.disabled {
            let message = format!("{} is disabled, so the app would be suspended", heir.name);
            return Err(Error::invalid(message));
        }
        project.about(Subject::Member(heir.clone(), Some(Role::Owner)));
        // The former owner goes on editing, so an admin's freedom from quotas would become theirs (U7).
        heir.admin &= project.caller.user.admin;
        let (quotas, apps) = (self.quotas.clone(), self.runtime.apps().clone());
        to_the_end(async move {
            let admission = project.admission.clone();
            let handing_over = blocking(move || {
                let (id, from, to) = (project.id.clone(), project.owner.clone(), heir.id.clone());
                let writing = project.admission.write(move |db| {
                    // Neither an operator nor a deletion is stopped by the admission.
                    if users::owner_of(db, &id)?.is_none_or(|owner| owner.id != from) {
                        return Ok(None);
                    }
                    let moved = catalog::hand_over(db, &id, &to)?;
                    members::set(db, &id, &from, Role::Editor)?;
                    credentials::revoke_for_project(db, Kind::Share, &from, &id)?;
                    Ok(Some(moved))
                });
                quotas.hand_over(&project.id, &heir, || Handle::current().block_on(writing))
            });
            let moved = handing_over.await?.ok_or_else(|| {
                Error::new(Code::Conflict, "the project has just been handed over or deleted")
            })?;
            admission.waive();
            apps.follow_owners().await?;
            let Project { id, name, owner_name: owner, .. } = moved;
            Ok(v1::TransferredProject { id: id.to_string(), name, owner })
        })
        .await
    }

    pub async fn watch_activity(
        &self,
        project: Authorized<Project>,
        request: v1::WatchActivityRequest,
    ) -> Result<Events<v1::Activity>> {
        let (mut entries, mut after) = (self.authority.activity.watch(&project.id), request.after);
        Ok(produce(|to| async move {
            loop {
                let all = entries.borrow_and_update().clone();
                for entry in all {
                    let sequence = entry.sequence.unsigned_abs();
                    if sequence <= after {
                        continue;
                    }
                    after = sequence;
                    let activity = v1::Activity {
                        sequence,
                        at: wire::time(entry.at),
                        user: entry.user,
                        action: entry.action.into(),
                        subject: entry.subject,
                    };
                    send(&to, activity).await?;
                    if entry.action == "project.delete" {
                        return Ok(());
                    }
                }
                if !request.follow || entries.changed().await.is_err() {
                    return Ok(());
                }
            }
        }))
    }

    /// The projects in which `user` is a member.
    pub(super) async fn shared_with(&self, user: &UserId) -> Result<Vec<ProjectId>> {
        let user = user.clone();
        self.db.read(move |db| members::projects_of(db, &user)).await
    }

    /// Where previews are public, only a new address shuts out someone who has known the old one (U2).
    pub(super) async fn readdress_previews(&self, projects: Vec<ProjectId>) {
        if self.settings.preview.is_private() {
            return;
        }
        let readdress = |project: ProjectId| async move {
            let state = self.runtime.preview(&project).state;
            if let Err(error) = self.runtime.stop_preview(&project).await {
                tracing::warn!(%project, "cannot stop the preview: {error}");
            } else if !matches!(state, PreviewState::Stopped | PreviewState::Failed) {
                let quotas = self.quotas.clone();
                // If it fails, its status says why.
                tokio::spawn(
                    async move { quotas.start_preview(&project, &Progress::none()).await },
                );
            }
        };
        join_all(projects.into_iter().map(readdress)).await;
    }

    /// The user that the owner means, who is not the owner.
    async fn colleague(&self, project: &Project, user: &str) -> Result<User> {
        let wanted = user.to_owned();
        match self.db.read(move |db| users::find(db, &wanted)).await? {
            Some(user) if user.id == project.owner => {
                Err(Error::invalid(format!("{} is the project's owner", user.name)))
            }
            Some(user) => Ok(user),
            None => {
                let advice = "they need an account here first";
                let message = format!("there is no user {}; {advice}", quoted(user));
                Err(Error::new(Code::NotFound, message))
            }
        }
    }
}

fn describe(Member { id, name, role, is_disabled }: Member) -> v1::Member {
    v1::Member {
        id: id.to_string(),
        name,
        role: role.as_str().into(),
        disabled: is_disabled,
        warning: String::new(),
    }
}
