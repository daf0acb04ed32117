//! The hosts that each project's apps may call (C1): what a person has approved, and what was asked for.

mod grants;
mod records;
mod redirects;
mod routes;
mod upkeep;

use std::sync::Arc;

use redstone_common::approvable::Approvable;
use redstone_common::config::RedstonedSettings;
use redstone_common::ids::ProjectId;
use redstone_common::target::Target;
use redstone_common::{Code, Error, Result, blocking};
use redstone_store::Db;
use redstone_workspace::{Environment, Project, Workspaces, check_secret_name};
use tokio::sync::watch;

pub use self::grants::{Grant, Grants};
pub use self::records::{Connection, ConnectionState, SecretRequest};
pub use self::routes::Purpose;
use self::routes::Routes;
use self::upkeep::Upkeep;
use crate::project::Registries;

const REASON_CHARACTERS: usize = 300;

pub struct Connections {
    pub(crate) grants: Arc<Grants>,
    pub(crate) upkeep: Upkeep,
    db: Db,
    settings: Arc<RedstonedSettings>,
    approvable: Approvable,
    /// Changes whenever a person may have answered a request.
    answers: watch::Sender<()>,
}

/// What became of a request of the agent's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Granted,
    /// Approved, but closed while the agent works.
    GrantedForLater,
    Declined,
    Pending,
}

impl Connections {
    pub(crate) fn new(
        db: Db,
        workspaces: Workspaces,
        settings: Arc<RedstonedSettings>,
    ) -> Result<Self> {
        let approvable = Approvable::new(&settings.connections)?;
        let routes = Routes { db: db.clone(), workspaces, settings: settings.clone() };
        let grants = Arc::new(Grants::new(routes));
        let upkeep = Upkeep::new(grants.clone(), db.clone(), approvable.clone());
        Ok(Self { grants, upkeep, db, settings, approvable, answers: watch::Sender::new(()) })
    }

    pub fn is_allowed(&self, host: &str) -> bool {
        Target::named(host).is_some_and(|target| self.approvable.terms(&target).is_some())
    }

    pub(crate) fn check_allowed(&self, host: &Target) -> Result<()> {
        let refusal = || Error::new(Code::PermissionDenied, Approvable::refusal(host));
        self.approvable.terms(host).map(drop).ok_or_else(refusal)
    }

    /// With the counts up to this moment, and the reason if brokerd could not be asked for them.
    pub async fn list(&self, project: &ProjectId) -> Result<(Vec<Connection>, Option<Error>)> {
        let problem = self.upkeep.collect().await.err();
        Ok((records::of(&self.db, project).await?, problem))
    }

    pub(crate) async fn has_hosts_for_the_agent(&self, project: &ProjectId) -> Result<bool> {
        let all = records::of(&self.db, project).await?;
        Ok(all.iter().any(|it| it.state == ConnectionState::Approved && it.agent))
    }

    pub async fn approve(
        &self,
        project: &ProjectId,
        host: &Target,
        agent: Option<bool>,
    ) -> Result<Connection> {
        self.check_allowed(host)?;
        let approved = records::approve(&self.db, project, host, agent).await?;
        self.changed(project).await;
        Ok(approved)
    }

    /// Returns the connection as it was.
    pub async fn remove(&self, project: &ProjectId, host: &Target) -> Result<Connection> {
        let removed = records::remove(&self.db, project, host).await?;
        self.changed(project).await;
        removed.ok_or_else(|| {
            let message =
                format!("the project has no host {}; see `redstone connect ls`", host.short());
            Error::new(Code::NotFound, message)
        })
    }

    pub async fn copy(&self, from: &ProjectId, to: &ProjectId) -> Result<()> {
        records::copy(&self.db, from, to).await
    }

    /// Fails unless a secret may be bound to all of `hosts`. Returns those that the app will call:
    /// a registry's token is for installs alone (C6).
    pub async fn check_binding(&self, project: &Project, hosts: &[Target]) -> Result<Vec<Target>> {
        let operators: Vec<_> = self.settings.registry.hosts().collect();
        let mut others = hosts.iter().filter(|host| !operators.contains(host));
        others.try_for_each(|host| self.check_allowed(host))?;
        let (settings, project) = (self.settings.clone(), project.clone());
        let registries = blocking(move || Registries::of(&settings, Some(&project))).await?;
        Ok(hosts.iter().filter(|host| !registries.hosts.contains(host)).cloned().collect())
    }

    /// Call this once a secret is stored, with the hosts that [`Self::check_binding`] returned.
    pub async fn secret_was_set(
        &self,
        project: &ProjectId,
        (environment, name): (Environment, &str),
        hosts: &[Target],
    ) -> Result<()> {
        let settle = async {
            let asked = self.secret_requests(project).await?.into_iter();
            let mut asked = asked.filter(|_| environment == Environment::Preview);
            let asked = asked.find(|request| request.name == name);
            for host in hosts {
                let is_agents = asked.as_ref().is_some_and(|it| it.host == Some(host.short()));
                records::approve(&self.db, project, host, is_agents.then_some(true)).await?;
            }
            self.grants.refresh(project).await;
            match asked {
                Some(_) => records::take_secret_request(&self.db, project, name).await.map(drop),
                None => Ok(()),
            }
        };
        let settled = settle.await;
        self.changed(project).await;
        settled
    }

    /// Returns once brokerd goes by the project's hosts and secrets as they are now, or is away.
    pub async fn changed(&self, project: &ProjectId) {
        self.grants.refresh(project).await;
        self.answers.send_replace(());
    }

    /// While the agent works, its edits run in the preview, which then has only the agent's hosts.
    pub async fn during_a_task<T>(&self, project: &ProjectId, task: impl Future<Output = T>) -> T {
        let restriction = self.grants.restrict(project);
        self.grants.refresh(project).await;
        let done = task.await;
        drop(restriction);
        self.grants.refresh(project).await;
        done
    }

    pub async fn secret_requests(&self, project: &ProjectId) -> Result<Vec<SecretRequest>> {
        records::secret_requests(&self.db, project).await
    }

    pub async fn decline_secret(&self, project: &ProjectId, name: &str) -> Result<SecretRequest> {
        let declined = records::take_secret_request(&self.db, project, name).await?;
        self.answers.send_replace(());
        declined
            .ok_or_else(|| Error::new(Code::NotFound, "the agent has not asked for that secret"))
    }

    /// Puts the agent's request to the owner. It stands until they answer, whether or not this waits.
    pub async fn ask_for_host(
        &self,
        project: &ProjectId,
        host: &Target,
        reason: &str,
        waits: bool,
    ) -> Result<Answer> {
        self.check_allowed(host)?;
        records::request(&self.db, project, host, one_line(reason)).await?;
        let look = async || {
            let all = records::of(&self.db, project).await?;
            Ok(match all.iter().find(|it| it.host == host.short()).map(|it| (it.state, it.agent)) {
                Some((ConnectionState::Approved, true)) => Answer::Granted,
                Some((ConnectionState::Approved, false)) => Answer::GrantedForLater,
                Some((ConnectionState::Requested, _)) => Answer::Pending,
                Some((ConnectionState::Declined, _)) | None => Answer::Declined,
            })
        };
        self.answer(waits, look).await
    }

    /// The same, for a variable of the preview.
    pub async fn ask_for_secret(
        &self,
        project: &Project,
        request: SecretRequest,
        waits: bool,
    ) -> Result<Answer> {
        check_secret_name(&request.name)?;
        let (id, name) = (project.id(), request.name.clone());
        let is_set = async || {
            let project = project.clone();
            let names = blocking(move || project.secret_names(Environment::Preview)).await?;
            Ok::<_, Error>(names.iter().any(|set| set.variable() == Some(&name)))
        };
        if is_set().await? {
            return Ok(Answer::Granted);
        }
        let request = SecretRequest { reason: one_line(&request.reason), ..request };
        records::request_secret(&self.db, id, request).await?;
        let look = async || {
            if self.secret_requests(id).await?.iter().any(|request| request.name == name) {
                return Ok(Answer::Pending);
            }
            Ok(if is_set().await? { Answer::Granted } else { Answer::Declined })
        };
        self.answer(waits, look).await
    }

    async fn answer<Looking>(&self, waits: bool, look: impl Fn() -> Looking) -> Result<Answer>
    where
        Looking: Future<Output = Result<Answer>>,
    {
        let mut answers = self.answers.subscribe();
        loop {
            match look().await? {
                Answer::Pending if waits => drop(answers.changed().await),
                answer => return Ok(answer),
            }
        }
    }
}

fn one_line(reason: &str) -> String {
    let words = reason.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    line.chars().take(REASON_CHARACTERS).collect()
}
