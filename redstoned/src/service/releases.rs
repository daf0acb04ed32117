//! Publishing: a project's app, its releases, and the way back to an earlier one.

use redstone_common::{Error, Result, blocking};
use redstone_proto::v1::{self, publish_event};
use redstone_runtime::{Environment, Event, Progress, Publisher, Release, RollbackPlan, Wishes};
use redstone_workspace::SecretName;
use tokio::sync::mpsc::Sender;

use super::Service;
use crate::access::{Action, Authorized, Caller};
use crate::accounts::audit::Target;
use crate::catalog::Project;
use crate::streams::{Events, produce, relay, send};
use crate::tasks::mask_output;
use crate::wire;

const OWN_DATA: &str = "the published app has data of its own, and gets none of the preview's";
const NO_SECRETS: &str = "the published app has none of the preview's secrets; publish with \
    --copy-secrets, or set its own with `redstone secret set --published`";

impl Service {
    pub async fn publish(
        &self,
        project: Authorized<Project>,
        request: v1::PublishRequest,
    ) -> Result<Events<v1::PublishEvent>> {
        let wishes = wishes(&request.name, &request.access, request.always_on, &request.open)?;
        let service = self.clone();
        Ok(produce(|to| async move {
            let work = |news| service.publish_release(&project, wishes, &request, news);
            let published = relay(&to, progress, work).await;
            service.conclude(&project, published, &to).await
        }))
    }

    async fn publish_release(
        &self,
        project: &Authorized<Project>,
        wishes: Wishes,
        request: &v1::PublishRequest,
        news: Progress,
    ) -> Result<v1::Published> {
        let (apps, quotas, copies) =
            (self.runtime.apps(), self.quotas.clone(), request.copy_secrets);
        let lacks_secrets = project.with_files(move |files| {
            quotas.store(files.id(), || {
                copies.then(|| files.copy_secrets_to_published()).transpose()
            })?;
            // No app is given `.npmrc`.
            let is_for_apps = |name: &SecretName| !name.as_str().ends_with(".npmrc");
            let has_any = |environment| {
                files.secret_names(environment).map(|all| all.iter().any(is_for_apps))
            };
            Ok(has_any(Environment::Preview)? && !has_any(Environment::Published)?)
        });
        if lacks_secrets.await? {
            news.send(Event::Notice(NO_SECRETS.into())).await;
        }
        if !request.copy_data && !apps.status(&project.id).was_published {
            let previews = self.runtime.data().find(&project.id, Environment::Preview).await?;
            if previews.is_some() {
                news.send(Event::Notice(OWN_DATA.into())).await;
            }
        }
        let candidate = apps.build(&publisher(project), wishes, request.copy_data, &news).await?;
        let (quotas, id, bytes) = (self.quotas.clone(), project.id.clone(), candidate.bytes());
        blocking(move || quotas.grow(&id, bytes, || Ok(()))).await?;
        let live = apps.go_live(candidate, &news).await?;
        let (release, notices) = (live.release.id.to_string(), live.notices);
        Ok(v1::Published { release, notices, ..Default::default() })
    }

    pub async fn rollback(
        &self,
        project: Authorized<Project>,
        request: v1::RollbackRequest,
    ) -> Result<Events<v1::PublishEvent>> {
        let (service, apps) = (self.clone(), self.runtime.apps().clone());
        let plan = apps.plan_rollback(&project.id, &request.release, request.with_data).await?;
        if request.dry_run {
            project.refine(Action::Watch)?;
        }
        Ok(produce(|to| async move {
            let (by, wanted) = (publisher(&project), (request.release.as_str(), request.with_data));
            let work = |news| async move { apps.roll_back(&by, wanted, &news).await };
            let plan = if request.dry_run { Ok(plan) } else { relay(&to, progress, work).await };
            service.conclude(&project, plan.map(describe_rollback), &to).await
        }))
    }

    /// A failure holds the app's output, and may be handed to a model.
    async fn conclude(
        &self,
        project: &Authorized<Project>,
        result: Result<v1::Published>,
        to: &Sender<v1::PublishEvent>,
    ) -> Result<()> {
        let result = match result {
            Ok(result) => result,
            Err(Error { code, message }) => {
                return Err(Error::new(code, mask(project, message).await?));
            }
        };
        let app = self.describe_app(project).await?;
        let result = v1::Published { url: app.url.clone(), app: Some(app), ..result };
        send(to, v1::PublishEvent { event: Some(publish_event::Event::Result(result)) }).await
    }

    pub async fn get_app(
        &self,
        project: Authorized<Project>,
        _: v1::ProjectRequest,
    ) -> Result<v1::App> {
        self.describe_app(&project).await
    }

    pub async fn update_app(
        &self,
        project: Authorized<Project>,
        request: v1::UpdateAppRequest,
    ) -> Result<v1::App> {
        let wishes = wishes(&request.name, &request.access, request.always_on, &request.open)?;
        self.runtime.apps().change_settings(&publisher(&project), wishes).await?;
        self.describe_app(&project).await
    }

    pub async fn unpublish(
        &self,
        project: Authorized<Project>,
        _: v1::ProjectRequest,
    ) -> Result<v1::App> {
        self.runtime.apps().unpublish(&project.id).await?;
        self.describe_app(&project).await
    }

    pub async fn list_releases(
        &self,
        project: Authorized<Project>,
        _: v1::ProjectRequest,
    ) -> Result<v1::ReleaseList> {
        let (apps, mut releases) = (self.runtime.apps(), Vec::new());
        let live = apps.status(&project.id).live.map(|live| live.id);
        for release in apps.releases(&project.id) {
            let data_as_of = apps.data_as_of(&release).await?.map(wire::time).unwrap_or_default();
            let live = live.as_ref() == Some(&release.id);
            releases.push(v1::Release { live, data_as_of, ..describe_release(release) });
        }
        Ok(v1::ReleaseList { releases })
    }

    pub async fn delete_release(
        &self,
        project: Authorized<Project>,
        request: v1::ReleaseRequest,
    ) -> Result<v1::Release> {
        self.runtime
            .apps()
            .delete_release(&project.id, &request.release)
            .await
            .map(describe_release)
    }

    pub async fn get_release_diff(
        &self,
        project: Authorized<Project>,
        request: v1::GetReleaseDiffRequest,
    ) -> Result<v1::Diff> {
        let (apps, id) = (self.runtime.apps(), &project.id);
        let find =
            |which: &str| (!which.is_empty()).then(|| apps.find_release(id, which)).transpose();
        let to = find(&request.to)?;
        let from = find(&request.from)?.or_else(|| match &to {
            Some(to) => apps.release_before(to),
            None => apps.status(id).live,
        });
        let diff = apps.diff(id, from, to).await?;
        let changes = wire::changes(&diff.changes);
        Ok(v1::Diff { changes, diff: diff.text, truncated: diff.truncated })
    }

    pub async fn free_app_name(
        &self,
        caller: &Caller,
        request: v1::AppName,
    ) -> Result<v1::AppName> {
        let name = request.name.parse()?;
        self.runtime.apps().free_name(&name).await?;
        self.audit(caller, "app.free_name", Target::Server).await;
        Ok(v1::AppName { name: name.to_string() })
    }

    async fn describe_app(&self, project: &Authorized<Project>) -> Result<v1::App> {
        let apps = self.runtime.apps();
        let status = apps.status(&project.id);
        let name = match status.settings.name {
            Some(name) => name,
            None => apps.suggest_name(&publisher(project)).await?,
        };
        Ok(v1::App {
            state: status.state.as_str().into(),
            url: status.url,
            name: name.to_string(),
            access: status.settings.access.as_str().into(),
            always_on: status.settings.always_on,
            open_paths: status.settings.open_paths,
            release: status.live.as_ref().map(|live| live.id.to_string()).unwrap_or_default(),
            failure: match status.error.filter(|_| project.may(Action::Oversee)) {
                Some(error) => mask(project, error).await?,
                None => String::new(),
            },
            has_changes: match &status.live {
                Some(live) => apps.has_changed_since(live).await?,
                None => false,
            },
            was_published: status.was_published,
            domain: self.settings.origins.apps_authority(&self.settings.apps),
            is_static: status.live.is_some_and(|live| live.is_static()),
        })
    }
}

fn progress(news: v1::Progress) -> v1::PublishEvent {
    v1::PublishEvent { event: Some(publish_event::Event::Progress(news)) }
}

fn wishes(
    name: &str,
    access: &str,
    always_on: Option<bool>,
    open: &Option<v1::PathList>,
) -> Result<Wishes> {
    Wishes::parse(name, access, always_on, open.as_ref().map(|open| &open.paths[..]))
}

fn publisher(project: &Authorized<Project>) -> Publisher {
    Publisher {
        project: project.id.clone(),
        project_name: project.name.clone(),
        owner: project.owner.clone(),
        author: project.caller.user.name.clone(),
        is_admin: project.caller.user.admin,
    }
}

pub(super) async fn mask(project: &Authorized<Project>, text: String) -> Result<String> {
    project.with_files(move |files| Ok(mask_output(&files.masker()?, &text))).await
}

fn describe_release(release: Release) -> v1::Release {
    v1::Release {
        id: release.id.to_string(),
        created_at: wire::time(release.created_at),
        number: release.number,
        framework: release.framework().into(),
        is_static: release.is_static(),
        bytes: release.bytes + release.packages_bytes,
        author: release.author,
        ..Default::default()
    }
}

fn describe_rollback(
    RollbackPlan { to, data_as_of, loses_postgres }: RollbackPlan,
) -> v1::Published {
    let (number, data_as_of) = (to.number, data_as_of.map(wire::time).unwrap_or_default());
    let discards = match data_as_of.get(..19) {
        Some(time) => format!(
            "All that the app has stored since {} UTC, when release {number} was replaced, is \
             discarded. A snapshot of the published data keeps it for a while.",
            time.replace('T', " ")
        ),
        None if loses_postgres => format!(
            "No data is discarded. But release {number} has no PostgreSQL, so it does not see what \
             the app has stored there."
        ),
        None => format!(
            "No data is discarded. Release {number} gets the data as it is now, with what later \
             migrations changed."
        ),
    };
    v1::Published { release: to.id.to_string(), data_as_of, discards, ..Default::default() }
}
