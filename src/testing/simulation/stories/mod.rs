//! What people do with each machine. After any failure they look at how things stand, and go on.

pub mod critical_path;
mod episodes;
mod flight;
mod mission;
mod morning;
mod night;
mod notes;
pub mod outage;
mod redaction;
mod review;
mod tracker;

use std::path::{Path, PathBuf};

use fastrand::Rng;

pub use self::redaction::SECRET;
use super::World;
use crate::{Event, Journal, Result};

pub trait Story {
    /// Runs the story's next command, and says whether the story is over.
    fn go_on(&mut self, turn: Turn<'_>) -> Result<bool>;

    /// Whether the story's commands wait for other processes. Only one such runs at a time.
    fn waits(&self) -> bool {
        false
    }

    /// The kind of its stream, and the folder that its files are in.
    fn files(&self) -> Option<(&'static str, PathBuf)> {
        None
    }

    fn check(&self, _events: &[Event], _world: &World) {}
}

pub struct Turn<'a> {
    pub journal: &'a Journal,
    pub rng: &'a mut Rng,
    pub may_wait: bool,
}

/// One long story, a short one that shares the journal with it, and sometimes a redaction.
pub fn cast(world: &World, root: &Path, rng: &mut Rng) -> Vec<Box<dyn Story>> {
    let mut stories: Vec<Box<dyn Story>> = match rng.u8(..4) {
        0 if rng.bool() => morning::cast(world, root, rng),
        0 => vec![Box::new(episodes::Heartbeats::new(root))],
        _ => flight::cast(world, root, rng),
    };
    stories.push(match rng.u8(..3) {
        0 => Box::new(mission::Launch::new(root)),
        1 => Box::new(tracker::Entries::new(root)),
        _ => Box::new(notes::Notes::default()),
    });
    if rng.u8(..5) == 0 {
        stories.push(Box::new(redaction::Redaction::new(root)));
    }
    stories
}

fn of_type<'a>(events: &'a [Event], event_type: &'a str) -> impl Iterator<Item = &'a Event> {
    events.iter().filter(move |event| event.event_type == event_type)
}
