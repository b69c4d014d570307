//! The signals that a driver obeys.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::flight::schedule::dispatcher::Request;
use crate::{Error, Result};

/// Whether this process does more than drive, as a server does, and so keeps its signals for itself.
static IS_HOST: AtomicBool = AtomicBool::new(false);

pub fn leave_signals_alone() {
    IS_HOST.store(true, Ordering::Relaxed);
}

pub struct Signals(Option<[Signal; 3]>);

impl Signals {
    pub fn new() -> Result<Self> {
        if IS_HOST.load(Ordering::Relaxed) {
            return Ok(Self(None));
        }
        let listen = |kind| {
            signal(kind)
                .map_err(|cause| Error::failed(format!("cannot listen for signals: {cause}")))
        };
        Ok(Self(Some([
            listen(SignalKind::interrupt())?,
            listen(SignalKind::user_defined1())?,
            listen(SignalKind::terminate())?,
        ])))
    }

    pub fn are_heard(&self) -> bool {
        self.0.is_some()
    }

    pub async fn next(&mut self) -> Request {
        let Some([pause, stop, leave]) = &mut self.0 else { return std::future::pending().await };
        tokio::select! {
            _ = pause.recv() => Request::Pause,
            _ = stop.recv() => Request::Stop,
            _ = leave.recv() => Request::Leave,
        }
    }
}
