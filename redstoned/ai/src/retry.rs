//! Decides whether, and when, a failed request is sent again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::{Bounds, Code, Error};

pub(crate) struct Retries {
    backoff: ExponentialBackoff,
    longest_wait: Duration,
}

impl Retries {
    pub fn new(bounds: &Bounds) -> Self {
        let backoff = ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(bounds.first_retry)
            .with_max_times(bounds.retries);
        Self { backoff: backoff.build(), longest_wait: bounds.longest_wait }
    }

    /// How long to wait before the next attempt, or the error with which to give up.
    pub fn after(&mut self, mut error: Error) -> Result<Duration, Error> {
        use Code::{
            EgressUnavailable, IncompleteResponse, ProviderUnavailable, RateLimited, Unreachable,
        };
        if !matches!(
            error.code,
            RateLimited
                | ProviderUnavailable
                | Unreachable
                | IncompleteResponse
                | EgressUnavailable
        ) {
            return Err(error);
        }
        let asked = error.retry_after.unwrap_or_default();
        match self.backoff.next() {
            Some(delay) if asked <= self.longest_wait => Ok(asked + delay),
            _ if asked.is_zero() => Err(error),
            _ => {
                error.message += &format!(" (it asks you to come back in {})", in_words(asked));
                Err(error)
            }
        }
    }
}

fn in_words(wait: Duration) -> String {
    match wait.as_secs() {
        seconds @ ..120 => format!("{} seconds", seconds.max(2)),
        seconds @ ..7200 => format!("{} minutes", seconds.div_ceil(60)),
        seconds => format!("{} hours", seconds.div_ceil(3600)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_are_bounded_jittered_and_never_shorter_than_asked() {
        let asked = Duration::from_secs(20);
        let error = Error { retry_after: Some(asked), ..Error::new(Code::RateLimited, "") };
        let waits = || {
            let mut retries = Retries::new(&Bounds::default());
            (0..99).map_while(|_| retries.after(error.clone()).ok()).collect::<Vec<_>>()
        };
        assert_eq!(waits().len(), 3);
        assert!(waits().iter().all(|wait| (asked..asked * 2).contains(wait)));
        assert_ne!(waits(), waits());
    }
}
