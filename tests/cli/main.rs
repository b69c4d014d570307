//! Tests of the real binary. They share one test program, so that linking stays quick.

// A failed unwrap is how a test's helper fails.
#![allow(clippy::unwrap_used)]

mod episode;
mod flight;
mod inbox;
mod journal;
#[cfg(target_os = "linux")]
mod limits;
mod mission;
mod pool;
mod port;
mod sandbox;
mod schemas;
mod tracker;
mod web;
