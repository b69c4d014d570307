//! The simulator. One seed decides what people do, when each process runs, and every fault.
//!
//! All that is above a [`seam`](crate::testing::seam) is the real thing: the four machines, the driver and
//! its recovery, the landing of legs, the follower, redb, and the files. Below are a simulated [`disk`], clock,
//! [`git`], [`github`] and [`programs`]. When the faults stop, every story has to reach its end, and then the
//! [`checks`] are made.

// A failed unwrap is how a seed fails, and the harness shows what is printed.
#![allow(clippy::unwrap_used, clippy::print_stderr)]

mod checks;
mod disk;
mod faults;
mod git;
mod github;
mod programs;
mod stage;
mod stories;
mod week;
mod world;

use std::ops::Range;
use std::panic;

use self::faults::{Fault, Tally};
use self::stage::Stage;
pub use self::world::World;
use crate::Query;

/// What one seed came to.
#[derive(Debug, PartialEq)]
struct Outcome {
    faults: Tally,
    history: Vec<String>,
}

/// `None` if the seed fails, and then the reason has been printed.
fn simulate(seed: u64) -> Option<Outcome> {
    let run = || {
        let stage = Stage::set(seed, stories::cast);
        stage.play();
        checks::all(&stage);
        let events = stage.journal().events(&Query::default()).unwrap();
        let history = events.iter().map(|it| format!("{} {} {}", it.at, it.stream, it.event_type));
        Outcome { history: history.collect(), faults: stage.world.host().faults.tally.clone() }
    };
    let name = |_| {
        eprintln!(
            "to see this again: CONTRAIL_TEST_SEEDS={seed}..{} cargo test --lib every_story",
            seed + 1
        )
    };
    panic::catch_unwind(run).map_err(name).ok()
}

/// A `quick` set, unless `CONTRAIL_TEST_SEEDS` gives another.
pub(super) fn seeds_or(quick: &str) -> Range<u64> {
    let asked = std::env::var("CONTRAIL_TEST_SEEDS").unwrap_or(quick.into());
    let (first, end) = asked.split_once("..").expect("seeds are given as FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn every_story_ends_well_whatever_the_faults() {
    let seeds = || seeds_or("0..100");
    if seeds().count() == 1 {
        tracing_subscriber::fmt()
            .with_max_level(tracing::Level::TRACE)
            .with_test_writer()
            .without_time()
            .init();
    }
    let (mut faults, mut events, mut failed) = (Tally::new(), 0, Vec::new());
    for seed in seeds() {
        let Some(outcome) = simulate(seed) else {
            failed.push(seed);
            assert!(failed.len() < 10, "these seeds fail, and perhaps more: {failed:?}");
            continue;
        };
        events += outcome.history.len();
        outcome.faults.into_iter().for_each(|(fault, n)| *faults.entry(fault).or_default() += n);
    }
    eprintln!("seeds {:?}: {events} events, and {faults:?}", seeds());
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
    assert!(seeds().count() < 100 || faults.len() == Fault::ALL.len(), "a fault never struck");
}

/// In this seed a person resets the branch, and a full disk fails the commit that would say so.
#[test]
fn a_commit_that_is_tried_again_still_records_that_the_branch_has_diverged() {
    assert!(simulate(11_898).is_some());
}

#[test]
fn a_seed_always_plays_out_the_same() {
    (0..6).for_each(|seed| assert_eq!(simulate(seed), simulate(seed), "seed {seed}"));
}

#[test]
fn a_night_with_nobody_there_comes_through_an_outage_a_kill_and_a_reboot() {
    let stage = Stage::set(0, stories::outage::cast);
    stage.play();
    checks::all(&stage);
}

#[test]
fn a_hundred_legs_take_little_longer_than_their_critical_path() {
    for seed in seeds_or("0..1") {
        let stage = Stage::set(seed, stories::critical_path::cast);
        stage.play();
        checks::all(&stage);
    }
}
