//! The async runtime under which steps are started and watched.

use crate::testing::seam::seam;
use crate::{Error, Result};

/// Runs futures that start and watch steps. Only the commands that do so pay for a runtime.
pub fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    seam!(|world| world.block_on(future));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime
        .map_err(|cause| Error::failed(format!("cannot start a runtime: {cause}")))?
        .block_on(future)
}

/// Runs something that blocks, without holding up the other steps.
pub async fn blocking<T: Send + 'static>(
    run: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    seam!(|world| world.after_a_pause(run).await);
    tokio::task::spawn_blocking(run).await.map_err(|cause| Error::failed(cause.to_string()))?
}

type Task<'env> = Box<dyn FnOnce() + Send + 'env>;

/// A thread for work that blocks and that borrows, which [`blocking`] cannot take.
pub struct SideThread<'env>(std::sync::mpsc::Sender<Task<'env>>);

impl<'env> SideThread<'env> {
    pub async fn run<T: Send + 'env>(&self, work: impl FnOnce() -> T + Send + 'env) -> Result<T> {
        seam!(|world| Ok(world.after_a_pause(work).await));
        let (sender, result) = tokio::sync::oneshot::channel();
        let _ = self.0.send(Box::new(move || drop(sender.send(work()))));
        result.await.map_err(|_| Error::failed("a thread of contrail's has died"))
    }
}

/// [`block_on`], for a future that needs a [`SideThread`].
pub fn block_on_with_thread<'env, T>(
    future: impl AsyncFnOnce(SideThread<'env>) -> Result<T>,
) -> Result<T> {
    let (tasks, queue) = std::sync::mpsc::channel::<Task<'env>>();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .spawn_scoped(scope, || queue.into_iter().for_each(|task| task()));
        thread.map_err(|cause| Error::failed(format!("cannot start a thread: {cause}")))?;
        block_on(future(SideThread(tasks)))
    })
}
