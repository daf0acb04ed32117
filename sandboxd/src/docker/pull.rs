//! Has the engine pull an image, shows how far it is, and tells a refusal from an absent registry.

use std::collections::HashMap;
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error as DockerError;
use bollard::models::CreateImageInfo;
use bollard::query_parameters::CreateImageOptions;
use futures_util::StreamExt;
use redstone_common::{Code, Error, Result};
use tokio::time::{Instant, interval_at};

use super::engine;

const REPORT_EVERY: Duration = Duration::from_secs(2);

/// The engine passes a registry's status on only in words, which differ between its image stores.
const REFUSALS: &[(&[&str], &str)] = &[
    (
        &["toomanyrequests", "too many requests", "http 429 "],
        "the registry limits pulls; wait, or run `docker login` as the user who runs Redstone",
    ),
    (
        &["unauthorized", "access denied", "basic auth credentials", "http 401 "],
        "check the name, and if the image is private run `docker login` as the user who runs Redstone",
    ),
    (&["no space left"], "free some space on the engine's disk"),
];

/// `login` is the engine's `X-Registry-Auth` header, or empty. Fails with `NotFound` if no registry
/// answers or it lacks the image, and only then may another source be tried.
pub async fn pull(docker: Docker, reference: &str, login: &str, patience: Duration) -> Result<()> {
    // bollard would write it in an alphabet that the engine does not always read.
    let login = login.to_owned();
    let docker = docker.with_request_modifier(move |mut request| {
        if let Ok(login) = login.parse() {
            request.headers_mut().insert("x-registry-auth", login);
        }
        request
    });
    let options = CreateImageOptions { from_image: Some(reference.into()), ..Default::default() };
    let mut reports = std::pin::pin!(docker.create_image(Some(options), None, None));
    let mut ticks = interval_at(Instant::now() + REPORT_EVERY, REPORT_EVERY);
    let (mut progress, mut deadline) = (Progress::default(), Instant::now() + patience);
    loop {
        tokio::select! {
            report = reports.next() => {
                let Some(report) = report else { return Ok(()) };
                if progress.advances(report.map_err(|cause| failure(reference, cause))?) {
                    deadline = Instant::now() + patience;
                }
            }
            _ = ticks.tick() => eprintln!("{progress}"),
            () = tokio::time::sleep_until(deadline) => {
                let message = format!(
                    "the pull of {reference} made no progress for {} s (timeout.pull_s); try again, \
                     and if it stays stuck restart the engine",
                    patience.as_secs()
                );
                return Err(Error::new(Code::InvalidConfig, message));
            }
        }
    }
}

fn failure(reference: &str, cause: DockerError) -> Error {
    let is_the_names_fault = engine::status(&cause) == Some(400);
    let error = engine::told_to_operator(&format!("pull {reference}"), cause);
    let words = error.message.replace(reference, "").to_lowercase();
    let refusal = REFUSALS.iter().find(|(signs, _)| signs.iter().any(|sign| words.contains(sign)));
    match refusal {
        Some((_, advice)) => Error::new(Code::InvalidConfig, format!("{error}; {advice}")),
        None if is_the_names_fault || error.code == Code::Unavailable => error,
        None => Error::new(Code::NotFound, error.message),
    }
}

#[derive(Default)]
struct Progress {
    /// The last word on each layer. The containerd store repeats it while nothing happens.
    said: HashMap<Option<String>, (String, i64)>,
    /// Each layer's bytes so far, and in all.
    downloads: HashMap<Option<String>, (i64, i64)>,
}

impl Progress {
    fn advances(&mut self, report: CreateImageInfo) -> bool {
        let (status, detail) =
            (report.status.unwrap_or_default(), report.progress_detail.unwrap_or_default());
        let current = detail.current.unwrap_or(0);
        if status == "Downloading" {
            self.downloads.insert(report.id.clone(), (current, detail.total.unwrap_or(0)));
        } else if let Some((bytes, total)) = self.downloads.get_mut(&report.id)
            && status.ends_with("complete")
        {
            *bytes = *total;
        }
        let news = (status, current);
        self.said.insert(report.id, news.clone()) != Some(news)
    }
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let bytes: i64 = self.downloads.values().map(|(bytes, _)| bytes).sum();
        let total: i64 = self.downloads.values().map(|(_, total)| total).sum();
        let unpacks = self.said.values().any(|(status, _)| status == "Extracting");
        write!(f, "Downloaded {} MB", bytes >> 20)?;
        if total > bytes {
            write!(f, " of at least {}", total >> 20)?;
        }
        f.write_str(if unpacks { "; unpacking" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use bollard::models::ProgressDetail;

    use super::*;

    #[test]
    fn only_a_registry_that_is_away_or_lacks_the_image_lets_another_source_be_tried() {
        for (status_code, message, expected) in [
            (
                500,
                "Get \"https://r.test/v2/\": dial tcp: lookup r.test: no such host",
                Code::NotFound,
            ),
            (
                500,
                "Get \"https://r.test/v2/\": dial tcp: connect: permission denied",
                Code::NotFound,
            ),
            (404, "manifest for r.test/unauthorized:1 not found: manifest unknown", Code::NotFound),
            (400, "invalid reference format", Code::InvalidConfig),
            (404, "pull access denied for a, repository does not exist", Code::InvalidConfig),
            (500, "Head \"https://r.test/v2/a\": no basic auth credentials", Code::InvalidConfig),
            (500, "unexpected status from HEAD request: 401 Unauthorized", Code::InvalidConfig),
            (500, "toomanyrequests: You have reached your pull rate limit", Code::InvalidConfig),
            (500, "unexpected status code: 429 Too Many Requests", Code::InvalidConfig),
        ] {
            let cause =
                DockerError::DockerResponseServerError { status_code, message: message.into() };
            assert_eq!(failure("r.test/unauthorized:1", cause).code, expected, "{message}");
        }
        assert_eq!(failure("a:1", DockerError::RequestTimeoutError).code, Code::Unavailable);
    }

    #[test]
    fn a_report_that_is_only_repeated_is_no_progress() {
        let report = |status: &str, megabytes: i64| CreateImageInfo {
            id: Some("layer".into()),
            status: Some(status.into()),
            progress_detail: Some(ProgressDetail {
                current: Some(megabytes << 20),
                total: Some(9 << 20),
            }),
            ..Default::default()
        };
        let mut progress = Progress::default();
        assert_eq!(
            [1, 1, 2].map(|at| progress.advances(report("Downloading", at))),
            [true, false, true]
        );
        assert_eq!(progress.to_string(), "Downloaded 2 MB of at least 9");
        assert!(progress.advances(report("Download complete", 0)));
        assert!(progress.advances(report("Extracting", 0)));
        assert_eq!(progress.to_string(), "Downloaded 9 MB; unpacking");
    }
}
