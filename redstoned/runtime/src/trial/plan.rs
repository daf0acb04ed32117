//! What a trial runs: the project as it is or as it was, with its packages and without its secrets.

use std::sync::Arc;

use redstone_common::ids::SnapshotId;
use redstone_common::{Code, Error, Result, blocking};
use redstone_frameworks::{Operation, STATIC};
use redstone_proto::door::Commit;
use redstone_workspace::{Project, Tree};

use crate::data::Data;
use crate::files_door::{DoorResult, FilesDoor, Listing};
use crate::install::{self, Occasion, Reading};
use crate::instance::Recipe;
use crate::layers::Lease;
use crate::outcome::Secrets;
use crate::progress::Progress;
use crate::project::{Survey, View};
use crate::start_failure;

pub struct Plan {
    pub project: Project,
    pub recipe: Recipe,
    pub layer: Option<Lease>,
    pub kept: Vec<String>,
    /// The files to run, unless they are the present ones.
    earlier: Option<View>,
}

impl Plan {
    /// Installs if that is needed.
    pub async fn of_present(data: &Data, project: &Project) -> Result<Self> {
        let (services, quiet) = (&*data.services, Progress::none());
        let reading = Reading::of(services, project).await?;
        let prepared =
            install::prepare(services, project, &reading, Occasion::Following, &quiet).await?;
        if !prepared.outcome.passed() {
            let message = start_failure::of_install(&prepared.outcome);
            return Err(Error::new(Code::InstallFailed, message));
        }
        Self::new(data, project, &reading.survey, prepared.layer).await
    }

    /// `None` if there is no page. Fails where it would take an install.
    pub async fn at_hand(data: &Data, project: &Project) -> Result<Option<Self>> {
        Self::of_reading(data, project, &Reading::of(&data.services, project).await?).await
    }

    /// Installs nothing, since an install may write to the project. `None` if it had no page.
    pub async fn of_snapshot(
        data: &Data,
        project: &Project,
        snapshot: SnapshotId,
    ) -> Result<Option<Self>> {
        let (services, source) = (&*data.services, project.clone());
        let reading = Reading::from_view(services, move || View::at(&source, &snapshot)).await?;
        let plan = Self::of_reading(data, project, &reading).await?;
        Ok(plan.map(|plan| Self { earlier: Some(reading.survey.view), ..plan }))
    }

    async fn of_reading(data: &Data, project: &Project, reading: &Reading) -> Result<Option<Self>> {
        if !may_have_page(&reading.survey) {
            return Ok(None);
        }
        let layer = reading.layer_at_hand(&data.services, project).await?;
        Self::new(data, project, &reading.survey, layer).await.map(Some)
    }

    async fn new(
        data: &Data,
        project: &Project,
        survey: &Survey,
        layer: Option<Lease>,
    ) -> Result<Self> {
        let kept = data.kept(project.id()).await?;
        let copy_layer = data.services.copies_layer(project.id(), survey).await?;
        let recipe = Recipe::new(survey, layer.as_deref(), copy_layer, &kept);
        Ok(Self { project: project.clone(), recipe, layer, kept, earlier: None })
    }

    pub async fn listing(&self) -> Result<Listing> {
        let listing = Listing::of(&self.project, Some(Secrets::Placeholder)).await?;
        Ok(match &self.earlier {
            Some(earlier) => listing.only(|path| earlier.is_as_stored(path)),
            None => listing,
        })
    }

    /// Sends what the door has not had yet, and returns the project's files as the sandbox has them.
    pub async fn send(
        &self,
        door: &mut FilesDoor,
        listing: Listing,
        commit: Commit,
    ) -> DoorResult<Arc<Tree>> {
        let tree = door.send_project(&self.project, listing).await?;
        for (path, content) in self.earlier.iter().flat_map(|earlier| &earlier.changes) {
            door.send_file(path, content).await?;
        }
        let project = self.project.clone();
        door.send_variables(&blocking(move || project.placeholder_variables()).await?).await?;
        door.commit(Commit { kept: self.kept.clone(), ..commit }).await?;
        Ok(tree)
    }
}

/// False where the files alone show that there is no page, as in a library.
pub fn may_have_page(survey: &Survey) -> bool {
    if survey.framework == &STATIC {
        return survey.view.paths().any(|path| path.ends_with(".html"));
    }
    let has_main = survey.has_in_app("index.js")
        || survey.app().is_some_and(|manifest| manifest.fields.contains_key("main"));
    !survey.framework.is_plain_server()
        || survey.dev_server().operation != Operation::Dev
        || has_main
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_with_nothing_to_serve_has_no_page() {
        let has_page = |files| may_have_page(&Survey::of(View::from_files(files)).unwrap());
        assert!(has_page(&[("index.html", "")]));
        assert!(!has_page(&[("notes.md", "")]));
        assert!(has_page(&[("package.json", r#"{"scripts": {"start": "node app.js"}}"#)]));
        assert!(has_page(&[("package.json", r#"{"devDependencies": {"vite": "7"}}"#)]));
        assert!(!has_page(&[("package.json", r#"{"dependencies": {"ms": "2"}}"#)]));
    }
}
