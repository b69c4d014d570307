//! A session adds entries, finishes some, and trims the tracker into its archive.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Story, Turn, World, of_type};
use crate::system::files;
use crate::tracker::decide::Words;
use crate::tracker::live::{Mode, OpenTracker, Paths};
use crate::tracker::trim::Policy;
use crate::{Event, Result};

const ENTRIES: usize = 3;

pub struct Entries {
    paths: Paths,
    tries: usize,
    /// The id and the headline of each entry that was acknowledged.
    added: Vec<(String, String)>,
    is_trimmed: bool,
}

impl Entries {
    pub fn new(root: &Path) -> Self {
        let paths = Paths { tracker: root.join("tracker/inflight.md"), ..Paths::default() };
        Self { paths, tries: 0, added: Vec::new(), is_trimmed: false }
    }
}

impl Story for Entries {
    fn go_on(&mut self, Turn { journal, rng, .. }: Turn<'_>) -> Result<bool> {
        let mut tracker =
            OpenTracker::new(&journal.store, self.paths.clone(), journal.actor.clone());
        match self.added.last() {
            _ if self.is_trimmed => return tracker.read().map(|_| true),
            Some(_) if self.added.len() == ENTRIES => {
                tracker.trim(
                    &Policy { max_lines: 8, min_entries: 1, ..Policy::DEFAULT },
                    Mode::Apply,
                )?;
                self.is_trimmed = true;
            }
            Some((id, _)) if rng.u8(..3) == 0 => drop(tracker.done(id, Mode::Apply)?),
            _ => {
                self.tries += 1;
                let headline = format!("(try {})", self.tries);
                self.added
                    .push((tracker.add(&Words::new(&headline, "")?, None, &[])?.entry.0, headline));
            }
        }
        Ok(false)
    }

    fn files(&self) -> Option<(&'static str, PathBuf)> {
        Some(("tracker", self.paths.folder().into()))
    }

    fn check(&self, events: &[Event], _: &World) {
        let archive = self.paths.archive();
        let files = files::names_in(&archive).unwrap().into_iter().map(|name| archive.join(name));
        let all: String = files
            .chain([self.paths.tracker.clone()])
            .map(|it| fs::read_to_string(it).unwrap())
            .collect();
        for (_, headline) in &self.added {
            assert_eq!(all.matches(headline).count(), 1, "durability: {headline} in {all}");
        }
        // The first is the blank file. Nobody types in this story.
        assert!(
            of_type(events, "file_edited").filter(|it| it.stream.kind() == "tracker").count() <= 1
        );
    }
}
