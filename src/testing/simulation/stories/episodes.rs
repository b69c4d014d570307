//! An agent runs two heartbeats, and resumes each that is cut short.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Story, Turn, World, of_type};
use crate::episode::event::Crew;
use crate::episode::live::{Folder, Opening};
use crate::worker::Worker;
use crate::{Event, Result};

const HEARTBEATS: usize = 2;

pub struct Heartbeats {
    folder: PathBuf,
}

impl Heartbeats {
    pub fn new(root: &Path) -> Self {
        let folder = root.join("agent");
        fs::create_dir(&folder).unwrap();
        Self { folder }
    }
}

/// Any program that is installed will do, since it is never run.
pub fn worker() -> Worker {
    Worker::of("/bin/sh")
}

impl Story for Heartbeats {
    fn go_on(&mut self, Turn { journal, .. }: Turn<'_>) -> Result<bool> {
        let crew = Crew {
            sandbox: None,
            planner: worker(),
            executor: worker(),
            evaluator: worker(),
            timeout_secs: 1,
            threads: Vec::new(),
        };
        let mut folder = Folder::open(&journal.store, &self.folder, journal.actor.clone())?;
        if folder.recover()?.is_some_and(|latest| latest.closed.is_none()) {
            folder.resume(Opening::default(), &crew, &|_, _| {})?;
        } else if folder.agent().listings.len() < HEARTBEATS {
            folder.run(Opening::default(), crew, &|_, _| {})?;
        } else {
            return Ok(true);
        }
        Ok(false)
    }

    fn waits(&self) -> bool {
        true
    }

    fn files(&self) -> Option<(&'static str, PathBuf)> {
        Some(("episode", self.folder.clone()))
    }

    fn check(&self, events: &[Event], _: &World) {
        let failed = of_type(events, "episode_closed")
            .filter(|it| it.data().contains(r#""status":"failed""#));
        let mail = fs::read_to_string(self.folder.join("mailbox/human.jsonl")).unwrap_or_default();
        assert_eq!(mail.lines().count(), failed.count(), "once only: the mail about a failure");

        // Each episode is planned once, executed and evaluated in turn, and completed only on a pass.
        let letter = |event: &Event| match event.event_type.strip_prefix("episode_")? {
            "evaluated" if event.data().contains(r#""verdict":"pass""#) => Some("pass "),
            "closed" if event.data().contains(r#""status":"completed""#) => Some("completed"),
            "begun" => Some("\n"),
            "planned" => Some("plan "),
            "executed" => Some("do "),
            "evaluated" => Some("fail "),
            _ => None,
        };
        for steps in events.iter().filter_map(letter).collect::<String>().lines() {
            let is_legal = |rounds| {
                format!("plan {}do pass completed", "do fail ".repeat(rounds)).starts_with(steps)
            };
            assert!(
                (0..3).any(is_legal) || steps == "plan do fail do fail do fail ",
                "rules: {steps}"
            );
        }
        assert_eq!(
            of_type(events, "file_edited").filter(|it| it.stream.kind() == "episode").count(),
            0
        );
    }
}
