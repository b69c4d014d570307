//! A program appends keyed notes, and repeats each until it is told that it has.

use super::{Story, Turn, World, of_type};
use crate::{Draft, Event, Result};

const NOTES: usize = 3;

#[derive(Default)]
pub struct Notes {
    sent: usize,
}

impl Story for Notes {
    fn go_on(&mut self, Turn { journal, .. }: Turn<'_>) -> Result<bool> {
        if self.sent < NOTES {
            journal.append(Draft::new("note/log", "noted", "{}")?.key(self.sent.to_string()))?;
            self.sent += 1;
        }
        Ok(self.sent == NOTES)
    }

    fn check(&self, events: &[Event], _: &World) {
        let keys: Vec<_> = of_type(events, "noted").filter_map(|it| it.key.as_deref()).collect();
        assert_eq!(keys, ["0", "1", "2"], "once only: keyed notes");
    }
}
