//! One-use tickets, which previewd exchanges for the own cookie of a private preview or an app (U6, L5).
//!
//! They live in memory only: a restart voids those that are unspent.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use redstone_common::ids::{CredentialId, random_hex};
use redstone_common::{Code, Error, Result, lock};
use subtle::ConstantTimeEq;

/// Long enough to carry a printed URL to a browser.
const LIFETIME: Duration = Duration::from_secs(10 * 60);
/// For one audience. Past this, its oldest is void.
const MAX_UNSPENT: usize = 256;

#[derive(Default)]
pub struct Tickets(Mutex<VecDeque<Ticket>>);

struct Ticket {
    secret: String,
    /// Where it may be spent.
    audience: String,
    expires: Instant,
    leave: Instant,
    credential: Option<CredentialId>,
}

/// What a ticket lets its bearer do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Visit {
    pub stay: Duration,
    /// The visit ends when this does. An operator on the socket has none.
    pub credential: Option<CredentialId>,
}

impl Tickets {
    /// The stay is counted from now.
    pub fn issue(&self, audience: &str, visit: Visit, now: Instant) -> String {
        let Visit { stay, credential } = visit;
        let (secret, mut unspent) = (random_hex(24), lock(&self.0));
        unspent.retain(|ticket| now < ticket.expires);
        let own: Vec<_> =
            (0..unspent.len()).filter(|at| unspent[*at].audience == audience).collect();
        if own.len() == MAX_UNSPENT {
            unspent.remove(own[0]);
        }
        let (audience, expires) = (audience.to_owned(), now + LIFETIME.min(stay));
        let leave = now + stay;
        unspent.push_back(Ticket { secret: secret.clone(), audience, expires, leave, credential });
        secret
    }

    pub fn spend(&self, audience: &str, secret: &str, now: Instant) -> Result<Visit> {
        let mut unspent = lock(&self.0);
        let found = unspent.iter().position(|ticket| {
            ticket.audience == audience && ticket.secret.as_bytes().ct_eq(secret.as_bytes()).into()
        });
        let ticket = found.and_then(|index| unspent.remove(index));
        let ticket = ticket.filter(|ticket| now < ticket.expires).ok_or_else(|| {
            Error::new(Code::PermissionDenied, "this link is used up or too old; ask for a new one")
        })?;
        Ok(Visit { stay: ticket.leave - now, credential: ticket.credential })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_opens_its_own_preview_once_and_not_late() {
        let (tickets, now) = (Tickets::default(), Instant::now());
        let visit =
            Visit { stay: Duration::from_secs(9), credential: Some(CredentialId::random()) };
        let (own, other) = ("own", "other");
        let (ticket, late) =
            (tickets.issue(own, visit.clone(), now), tickets.issue(own, visit.clone(), now));
        assert!(tickets.spend(other, &ticket, now).is_err());
        assert!(tickets.spend(own, "", now).is_err());
        assert_eq!(tickets.spend(own, &ticket, now), Ok(visit));
        assert!(tickets.spend(own, &ticket, now).is_err());
        assert!(tickets.spend(own, &late, now + LIFETIME).is_err());
    }
}
