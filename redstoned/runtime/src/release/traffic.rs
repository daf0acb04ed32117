//! Requests, errors and latency by the minute, as previewd counts them.

use redstone_common::Result;
use redstone_common::ids::ProjectId;
use redstone_proto::LATENCY_BOUNDS_MS;
use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::apps::Apps;

const MINUTE_MS: i64 = 60_000;
const MAX_HOURS: u32 = 720;
const MAX_PERIODS: u32 = 180;

/// The JSON in `app_traffic.counts`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub requests: u64,
    /// Answers with a status of 500 or more.
    pub errors: u64,
    /// One count for each of `LATENCY_BOUNDS_MS`, and one for the rest.
    latency: [u64; LATENCY_BOUNDS_MS.len() + 1],
}

pub struct Statistics {
    pub period_minutes: u32,
    /// Oldest first, each with its start.
    pub periods: Vec<(i64, Counts)>,
    pub total: Counts,
}

impl Counts {
    fn add(&mut self, requests: u64, errors: u64, latency: &[u64]) {
        self.requests = self.requests.saturating_add(requests);
        self.errors = self.errors.saturating_add(errors);
        for (count, more) in self.latency.iter_mut().zip(latency) {
            *count = count.saturating_add(*more);
        }
    }

    /// The time within which this `share` of requests was answered, as if those in a bucket were
    /// spread evenly.
    pub fn latency_ms(&self, share: f64) -> u32 {
        let mut rank = self.latency.iter().map(|count| *count as f64).sum::<f64>() * share;
        let mut lower = 0;
        for (count, upper) in self.latency.iter().map(|count| *count as f64).zip(LATENCY_BOUNDS_MS)
        {
            if rank <= count {
                return lower + (f64::from(upper - lower) * rank / count.max(1.0)).ceil() as u32;
            }
            (rank, lower) = (rank - count, upper);
        }
        lower
    }
}

impl Apps {
    /// Moves what previewd has counted into the present minute.
    pub(super) async fn collect_traffic(&self) -> Result<()> {
        let taken = self.services.routes.take_traffic().await?;
        let of_app = |(route, traffic): (String, _)| {
            Some((self.by_route(&route.parse().ok()?)?.project.to_string(), traffic))
        };
        let taken = Vec::from_iter(taken.into_iter().filter_map(of_app));
        if taken.is_empty() {
            return Ok(());
        }
        let minute = redstone_store::now() / MINUTE_MS;
        let storing = self.services.db.call(move |db| {
            let db = db.transaction()?;
            for (project, traffic) in taken {
                let read = "SELECT counts FROM app_traffic WHERE project_id = ? AND minute = ?";
                let stored: Option<String> =
                    db.query_row(read, params![project, minute], |row| row.get(0)).optional()?;
                let mut counts = decode(&stored.unwrap_or_default());
                counts.add(traffic.requests, traffic.server_errors, &traffic.latency_buckets);
                db.execute(
                    "INSERT OR REPLACE INTO app_traffic (project_id, minute, counts) VALUES (?, ?, ?)",
                    params![project, minute, serde_json::to_string(&counts).unwrap_or_default()],
                )?;
                db.execute(
                    "DELETE FROM app_traffic WHERE project_id = ? AND minute < ?",
                    params![project, minute - i64::from(MAX_HOURS) * 60],
                )?;
            }
            db.commit()
        });
        storing.await
    }

    pub async fn statistics(&self, project: &ProjectId, hours: u32) -> Result<Statistics> {
        if hours > MAX_HOURS {
            let message = format!("statistics are kept for {MAX_HOURS} hours; ask for no more");
            return Err(redstone_common::Error::invalid(message));
        }
        // Without previewd, what is stored is still worth showing.
        let _ = self.collect_traffic().await;
        let period_minutes = (hours * 60).div_ceil(MAX_PERIODS).max(1);
        let (length, count) = (i64::from(period_minutes), i64::from(hours * 60 / period_minutes));
        let first = (redstone_store::now() / MINUTE_MS / length + 1 - count) * length;
        let project = project.to_string();
        let reading = self.services.db.read(move |db| {
            let start = |index| ((first + index * length) * MINUTE_MS, Counts::default());
            let (mut periods, mut total) =
                (Vec::from_iter((0..count).map(start)), Counts::default());
            let mut query = db.prepare_cached(
                "SELECT minute, counts FROM app_traffic WHERE project_id = ? AND minute >= ?",
            )?;
            for row in query.query_map(params![project, first], |row| row.try_into())? {
                let (minute, json): (i64, String) = row?;
                let Counts { requests, errors, latency } = decode(&json);
                if let Some((_, period)) = periods.get_mut(((minute - first) / length) as usize) {
                    period.add(requests, errors, &latency);
                    total.add(requests, errors, &latency);
                }
            }
            Ok(Statistics { period_minutes, periods, total })
        });
        reading.await
    }
}

fn decode(json: &str) -> Counts {
    serde_json::from_str(json).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latency_is_read_from_its_buckets() {
        let mut counts = Counts::default();
        assert_eq!(counts.latency_ms(0.5), 0);
        counts.add(100, 0, &[0, 50, 0, 0, 40, 0, 0, 0, 0, 0, 0, 10]);
        assert_eq!(
            [0.25, 0.5, 0.7, 0.95].map(|share| counts.latency_ms(share)),
            [8, 10, 75, 10_000]
        );
    }
}
