//! Holds what a running task stores to its owner's quota (U7).

use std::sync::Mutex;

use redstone_common::ids::ProjectId;
use redstone_common::{Code, Error, Result, blocking, lock};

use crate::accounts::Quotas;

/// Asking the quota measures the project, so a task may store this much between two questions.
const UNASKED_BYTES: u64 = 32 * 1024;

pub struct StorageMeter {
    quotas: Quotas,
    project: ProjectId,
    /// The bytes since the last question. A refusal stands, so that one of events ends the task too.
    unasked: Mutex<Result<u64, Error>>,
}

impl StorageMeter {
    pub fn new(quotas: Quotas, project: ProjectId) -> Self {
        Self { quotas, project, unasked: Mutex::new(Ok(0)) }
    }

    pub async fn admit(&self, record: &impl serde::Serialize) -> Result<()> {
        let json = serde_json::to_vec(record).map_err(|why| Error::internal("store a task", why));
        let bytes = json?.len() as u64;
        match &mut *lock(&self.unasked) {
            Err(refusal) => return Err(refusal.clone()),
            Ok(unasked) if *unasked + bytes <= UNASKED_BYTES => {
                *unasked += bytes;
                return Ok(());
            }
            Ok(unasked) => *unasked = 0,
        }
        let (quotas, project) = (self.quotas.clone(), self.project.clone());
        let answer = blocking(move || quotas.grow(&project, bytes, || Ok(()))).await;
        if let Some(refusal) = answer.as_ref().err().filter(|why| why.code == Code::QuotaExceeded) {
            *lock(&self.unasked) = Err(refusal.clone());
        }
        answer
    }
}
