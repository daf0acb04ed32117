//! Single tool calls by an agent that runs elsewhere, and what each of its sessions has read (A2).

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use redstone_agent::{Seen, Sighting, ToolResult};
use redstone_common::ids::{CredentialId, ProjectId, UserId};
use redstone_common::{Error, Result, lock};

const MAX_NAME_BYTES: usize = 64;
/// For each user. Past either bound, the session that was used longest ago is forgotten.
const MAX_SESSIONS: usize = 64;
const MAX_FILES: usize = 10_000;

pub struct CallResult {
    pub result: ToolResult,
    /// The undo point, if this call took one.
    pub snapshot: String,
    pub masked_files: Vec<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct SessionKey {
    user: UserId,
    credential: Option<CredentialId>,
    name: String,
}

impl SessionKey {
    pub fn new(user: UserId, credential: Option<CredentialId>, name: String) -> Result<Self> {
        if name.len() > MAX_NAME_BYTES {
            return Err(Error::invalid(format!("`session` has at most {MAX_NAME_BYTES} bytes")));
        }
        Ok(Self { user, credential, name })
    }
}

/// Each user's, with the latest last.
#[derive(Clone, Default)]
pub struct Sessions(Arc<Mutex<HashMap<UserId, VecDeque<Session>>>>);

struct Session {
    key: (SessionKey, ProjectId),
    seen: Seen,
}

impl Sessions {
    pub fn seen(&self, key: &(SessionKey, ProjectId)) -> Seen {
        let users = lock(&self.0);
        let session = users.get(&key.0.user).into_iter().flatten().find(|one| one.key == *key);
        session.map(|session| session.seen.clone()).unwrap_or_default()
    }

    pub fn note(&self, key: (SessionKey, ProjectId), sighting: &Sighting) {
        let mut users = lock(&self.0);
        let sessions = users.entry(key.0.user.clone()).or_default();
        let known = sessions.iter().position(|one| one.key == key);
        let known = known.and_then(|at| sessions.remove(at));
        let mut session = known.unwrap_or(Session { key, seen: Seen::default() });
        session.seen.note(sighting);
        if session.seen.file_count() > 0 {
            sessions.push_back(session);
        }
        while sessions.len() > MAX_SESSIONS
            || sessions.iter().map(|one| one.seen.file_count()).sum::<usize>() > MAX_FILES
        {
            sessions.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use redstone_agent::Version;

    use super::*;

    #[test]
    fn one_users_many_sessions_push_out_only_their_own() {
        let (sessions, project) = (Sessions::default(), ProjectId::random());
        let (busy, quiet) = (UserId::random(), UserId::random());
        let key = |user: &UserId, number: usize| {
            (SessionKey::new(user.clone(), None, number.to_string()).unwrap(), project.clone())
        };
        let sighting = Sighting::Wrote { path: "a".into(), version: Version("1".into()) };
        sessions.note(key(&quiet, 0), &sighting);
        (0..=MAX_SESSIONS).for_each(|number| sessions.note(key(&busy, number), &sighting));
        let files = [key(&quiet, 0), key(&busy, 0), key(&busy, 1)];
        assert_eq!(files.map(|key| sessions.seen(&key).file_count()), [1, 0, 1]);
        assert!(SessionKey::new(busy, None, "x".repeat(MAX_NAME_BYTES + 1)).is_err());
    }
}
