//! Hashes and checks passwords with Argon2id, a few at a time, since each takes 19 MiB (U2).

use std::sync::Arc;
use std::time::Duration;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use redstone_common::{Code, Error, Result, blocking};
use tokio::sync::Semaphore;

const MIN_CHARACTERS: usize = 8;
const MAX_BYTES: usize = 1024;
const AT_ONCE: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Passwords(Arc<Semaphore>);

impl Default for Passwords {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(AT_ONCE)))
    }
}

impl Passwords {
    pub async fn hash(&self, password: String) -> Result<String> {
        if password.chars().count() < MIN_CHARACTERS || password.len() > MAX_BYTES {
            return Err(Error::invalid(format!(
                "a password has at least {MIN_CHARACTERS} characters, and at most {MAX_BYTES} bytes"
            )));
        }
        self.in_turn(move || hash(&password)).await
    }

    /// Takes as long without a `stored` hash, so that the time does not tell who has an account.
    pub async fn matches(&self, password: String, stored: Option<String>) -> Result<bool> {
        self.in_turn(move || match stored.and_then(|stored| PasswordHash::new(&stored).ok()) {
            Some(stored) => {
                Ok(Argon2::default().verify_password(password.as_bytes(), &stored).is_ok())
            }
            None => hash(&password).map(|_| false),
        })
        .await
    }

    async fn in_turn<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = tokio::time::timeout(LONGEST_WAIT, self.0.clone().acquire_owned()).await;
        let turn = turn.map_err(|_| {
            Error::new(Code::RateLimited, "too many people are signing in; try again in a moment")
        })?;
        // The thread holds the turn, so that hanging up does not free it early.
        blocking(move || {
            let _turn = turn;
            work()
        })
        .await
    }
}

fn hash(password: &str) -> Result<String> {
    let hashed = Argon2::default().hash_password(password.as_bytes());
    hashed.map(|hash| hash.to_string()).map_err(|cause| Error::internal("hash a password", cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_password_is_salted_and_matches_only_itself() {
        let (passwords, right) = (Passwords::default(), || "correct horse".to_owned());
        let stored = passwords.hash(right()).await.unwrap();
        assert!(stored.starts_with("$argon2id$"));
        assert_ne!(passwords.hash(right()).await.unwrap(), stored);
        assert_eq!(passwords.matches(right(), Some(stored.clone())).await, Ok(true));
        assert_eq!(passwords.matches("Correct horse".into(), Some(stored)).await, Ok(false));
        assert_eq!(passwords.matches(String::new(), None).await, Ok(false));
        assert!(passwords.hash("short".into()).await.is_err());
    }
}
