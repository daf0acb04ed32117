//! What a task is asked, in the form that is stored, so that a retry asks just the same.

use redstone_agent::{Element, Request};
use redstone_common::Result;
use redstone_common::ids::ProjectId;
use redstone_workspace::Project;

use super::images::Image;
use super::masking::{mask_browser_error, mask_by};
use super::records::Records;

/// A little more than the model is given of one.
const ERROR_BYTES: usize = 4096;

pub struct Asked {
    pub request: Request,
    pub images: Vec<Image>,
    pub new_conversation: bool,
}

impl Asked {
    /// The browser's errors are masked before they are cut, since half a secret matches no mask.
    pub async fn new(
        project: &Project,
        mut request: Request,
        images: Vec<Image>,
        new_conversation: bool,
    ) -> Self {
        for error in &mut request.browser_errors {
            *error = mask_by(project, mask_browser_error, std::mem::take(error)).await;
            error.truncate(error.floor_char_boundary(ERROR_BYTES));
        }
        Self { request, images, new_conversation }
    }

    /// Fails if one of the task's images is no longer kept.
    pub async fn again(records: &Records, project: &ProjectId, task: &str) -> Result<Self> {
        let (task, mut images) = (records.get(project, task).await?, Vec::new());
        for number in 1..=task.image_count {
            images.push(records.attachment(&task, number).await?);
        }
        let request = Request {
            mode: task.mode,
            browser_errors: task.browser_errors,
            element: task
                .element
                .map(|it| Element { source: it.source, description: it.description }),
            ..Request::new(task.prompt)
        };
        Ok(Self { request, images, new_conversation: task.new_conversation })
    }
}
