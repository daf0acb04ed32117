//! Gives a command a runtime for its async part.

use redstone_common::{Error, Result};

/// Runs a command's async part. No runtime exists before this, so a command may still `exec`.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    // The worker tends the connection while the command waits at a prompt, or on a full pipe.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(|cause| Error::io("start", cause))?;
    let result = runtime.block_on(work);
    // A thread that still waits on standard input must not hold up the exit.
    runtime.shutdown_background();
    result
}
