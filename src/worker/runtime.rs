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
