//! Runs a call on the library's threads, and relays its progress to the caller's.

use std::{panic::resume_unwind, sync::LazyLock};

use psi_service::{Client, Error, Progress};
use tokio::{
    runtime::{self, Runtime},
    sync::watch,
    task::JoinSet,
};

use crate::PsiError;

/// Hears how far a call has come.
#[uniffi::export(callback_interface)]
pub trait ProgressListener: Send + Sync {
    /// Runs in the coroutine that made the call, so it may touch a user interface, and never after
    /// the call has ended. A slow listener misses reports; one that throws ends the call.
    fn on_progress(&self, progress: Progress) -> Result<(), PsiError>;
}

/// It only moves bytes: arithmetic runs on rayon's pool.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = runtime::Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("psi").enable_all();
    builder.build().expect("the process can start a thread")
});

/// Cancelling a coroutine drops this future, which aborts the work.
pub(crate) async fn run<T, Work>(
    client: Client,
    listener: Option<Box<dyn ProgressListener>>,
    work: impl FnOnce(Client) -> Work,
) -> Result<T, PsiError>
where
    T: Send + 'static,
    Work: Future<Output = Result<T, Error>> + Send + 'static,
{
    let (report, mut reports) = watch::channel(None);
    let client = client.on_progress(move |progress| _ = report.send(Some(progress)));
    let mut task = JoinSet::new();
    task.spawn_on(work(client), RUNTIME.handle());
    if let Some(listener) = listener {
        // The reports end when the work drops the client.
        while reports.changed().await.is_ok() {
            let latest = *reports.borrow_and_update();
            latest.map_or(Ok(()), |progress| listener.on_progress(progress))?;
        }
    }
    let ended = task.join_next().await.expect("the set holds one task");
    Ok(ended.unwrap_or_else(|error| resume_unwind(error.into_panic()))?)
}
