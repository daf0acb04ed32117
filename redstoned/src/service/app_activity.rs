//! What a published app has been doing: its log, and its requests.

use redstone_common::Result;
use redstone_proto::v1::{self, progress};
use redstone_runtime::{Counts, Event};
use redstone_workspace::Masker;
use tokio::sync::broadcast::error::RecvError;

use super::Service;
use crate::access::Authorized;
use crate::catalog::Project;
use crate::streams::{Events, produce, send};
use crate::tasks::{END_CUT, START_CUT, mask_output, unfinished};
use crate::wire;

const USUAL_HOURS: u32 = 24;
/// A longer line is cut.
const MAX_LINE_BYTES: usize = 64 * 1024;

impl Service {
    pub async fn get_app_logs(
        &self,
        project: Authorized<Project>,
        request: v1::GetAppLogsRequest,
    ) -> Result<Events<v1::Progress>> {
        let (mut batch, mut news) = self.runtime.apps().logs(&project.id).await?;
        Ok(produce(|to| async move {
            let mut lines = Lines::default();
            loop {
                let masking = project.with_files(move |files| {
                    let masked = lines.mask(&files.masker()?, batch, !request.follow);
                    Ok((lines, masked))
                });
                let (rest, masked) = masking.await?;
                for event in masked {
                    send(&to, v1::Progress { event: Some(event) }).await?;
                }
                if !request.follow {
                    return Ok(());
                }
                (lines, batch) = match news.recv().await {
                    Ok(event) => (rest, vec![event]),
                    Err(RecvError::Lagged(_)) => (Lines::after_a_gap(), Vec::new()),
                    Err(RecvError::Closed) => return Ok(()),
                };
                for _ in 0..news.len() {
                    match news.try_recv() {
                        Ok(event) => batch.push(event),
                        Err(_) => (lines, batch) = (Lines::after_a_gap(), Vec::new()),
                    }
                }
            }
        }))
    }

    pub async fn get_app_statistics(
        &self,
        project: Authorized<Project>,
        request: v1::GetAppStatisticsRequest,
    ) -> Result<v1::AppStatistics> {
        let hours = if request.hours == 0 { USUAL_HOURS } else { request.hours };
        let found = self.runtime.apps().statistics(&project.id, hours).await?;
        let first = found.periods.first().map_or(0, |(start, _)| *start);
        Ok(v1::AppStatistics {
            period_seconds: found.period_minutes * 60,
            periods: found.periods.iter().map(|(start, counts)| traffic(*start, counts)).collect(),
            total: Some(traffic(first, &found.total)),
        })
    }
}

fn traffic(start: i64, counts: &Counts) -> v1::AppTraffic {
    v1::AppTraffic {
        start: wire::time(start),
        requests: counts.requests.try_into().unwrap_or(u32::MAX),
        errors: counts.errors.try_into().unwrap_or(u32::MAX),
        p50_ms: counts.latency_ms(0.5),
        p95_ms: counts.latency_ms(0.95),
    }
}

/// The unfinished line of each stream. Half of a secret cannot be masked, so it waits for its end.
#[derive(Default)]
struct Lines {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Lines {
    fn after_a_gap() -> Self {
        Self { stdout: START_CUT.into(), stderr: START_CUT.into() }
    }

    fn mask(&mut self, masker: &Masker, events: Vec<Event>, is_last: bool) -> Vec<progress::Event> {
        use progress::Event::{Notice, Stderr, Stdout, Step};
        let mut masked = Vec::new();
        for event in Event::joined(events) {
            masked.extend(match event {
                Event::Step(text) => Some(Step(text)),
                Event::Notice(text) => Some(Notice(mask_output(masker, &text))),
                Event::Stdout(bytes) => whole_lines(masker, &mut self.stdout, bytes).map(Stdout),
                Event::Stderr(bytes) => whole_lines(masker, &mut self.stderr, bytes).map(Stderr),
            });
        }
        let rest = |line: &[u8]| {
            let text = unfinished(String::from_utf8_lossy(line).into_owned());
            (is_last && !line.is_empty()).then(|| mask_output(masker, &text))
        };
        masked.extend(rest(&self.stdout).map(Stdout));
        masked.extend(rest(&self.stderr).map(Stderr));
        masked
    }
}

fn whole_lines(masker: &Masker, waiting: &mut Vec<u8>, more: Vec<u8>) -> Option<String> {
    let end = more.iter().rposition(|byte| *byte == b'\n').map(|at| waiting.len() + at + 1);
    waiting.extend(more);
    let (rest, mark) = match end {
        Some(end) => (waiting.split_off(end), ""),
        None if waiting.len() > MAX_LINE_BYTES => (START_CUT.into(), END_CUT),
        None => return None,
    };
    let text = String::from_utf8_lossy(&std::mem::replace(waiting, rest)).into_owned();
    Some(mask_output(masker, &(text + mark)))
}
