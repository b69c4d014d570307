//! The signals that a driver obeys.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{Error, Result};

/// What a signal asks of the driver.
#[derive(Clone, Copy)]
pub enum Request {
    /// Start nothing more, and let the running legs finish. Asked twice, it means `Stop`.
    Pause,
    /// Stop the running legs.
    Stop,
    /// Exit at once. The legs fly on, for the next driver to adopt.
    Leave,
}

pub struct Signals([Signal; 3]);

impl Signals {
    pub fn new() -> Result<Self> {
        let listen = |kind| {
            signal(kind)
                .map_err(|cause| Error::failed(format!("cannot listen for signals: {cause}")))
        };
        Ok(Self([
            listen(SignalKind::interrupt())?,
            listen(SignalKind::user_defined1())?,
            listen(SignalKind::terminate())?,
        ]))
    }

    pub async fn next(&mut self) -> Request {
        let [pause, stop, leave] = &mut self.0;
        tokio::select! {
            _ = pause.recv() => Request::Pause,
            _ = stop.recv() => Request::Stop,
            _ = leave.recv() => Request::Leave,
        }
    }
}
