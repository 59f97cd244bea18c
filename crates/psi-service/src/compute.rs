//! Keeps arithmetic and disk access off the runtime's threads.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

#[cfg(not(feature = "server"))]
use rayon::spawn_fifo as spawn;
use tokio::sync::oneshot;

#[cfg(feature = "server")]
use crate::server::spawn;

/// Queues arithmetic for rayon's pool at once; a server's sessions take turns there. Work that
/// nobody waits for any more is skipped.
pub(crate) fn compute<T, F>(work: F) -> impl Future<Output = T> + use<T, F>
where
    T: Send + 'static,
    F: FnOnce() -> T + Send + 'static,
{
    let (done, result) = oneshot::channel();
    spawn(move || {
        if !done.is_closed() {
            _ = done.send(catch_unwind(AssertUnwindSafe(work)));
        }
    });
    async {
        result.await.expect("rayon runs every job").unwrap_or_else(|panic| resume_unwind(panic))
    }
}

/// Runs work that may wait for a disk or a lock.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is shutting down and is about to drop this task.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// How many batches one connection keeps on the pool: enough to fill it, and few enough that
/// another connection's batch does not wait long.
pub(crate) fn parallelism() -> usize {
    rayon::current_num_threads() + 1
}
