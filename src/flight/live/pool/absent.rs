//! What a build without the feature `temporal` says to anything that needs a pool.

use std::path::Path;

use super::RemoteAssignment;
use crate::flight::attempt::{Trial, Tried};
use crate::flight::event::Failure;
use crate::flight::live::runner::{AttemptRunner, Outcome};
use crate::flight::state::settings::Pool;
use crate::{Error, Result};

pub fn check_built() -> Result<()> {
    absent()
}

fn absent<T>() -> Result<T> {
    Err(Error::input("this build of contrail has no Temporal support")
        .hint("in its checkout, run `cargo install --locked --path . --features temporal`"))
}

pub fn serve(
    _home: &Path,
    _address: &str,
    _queue: &str,
    _jobs: usize,
    _tell: fn(&str),
) -> Result<()> {
    absent()
}

pub fn reach(_: &Pool, _workspace: &Path) -> Result<()> {
    absent()
}

pub fn is_polled(_: &Pool) -> Result<bool> {
    absent()
}

pub async fn fly(_: &AttemptRunner, _: RemoteAssignment) -> Result<Outcome, Failure> {
    Ok(absent()?)
}

pub async fn try_out(_: &AttemptRunner, _: RemoteAssignment, _: Trial) -> Result<Tried, Failure> {
    Ok(absent()?)
}

pub async fn tidy(_: &AttemptRunner, _: RemoteAssignment) {}
