//! A person takes a secret out of the journal, while workers go on reporting it.

use std::path::{Path, PathBuf};

use super::{Story, Turn, World};
use crate::journal::Secrets;
use crate::{Draft, Event, Result};

pub const SECRET: &str = "correct-horse-battery";

pub struct Redaction {
    database: PathBuf,
    is_leaked: bool,
}

impl Redaction {
    pub fn new(root: &Path) -> Self {
        Self { database: root.join("home/journal.redb"), is_leaked: false }
    }
}

impl Story for Redaction {
    fn go_on(&mut self, Turn { journal, rng, .. }: Turn<'_>) -> Result<bool> {
        if !self.is_leaked {
            let data = serde_json::json!({"said": SECRET}).to_string();
            journal.append(Draft::new("note/leak", "leaked", &data)?.key("once"))?;
            self.is_leaked = true;
        }
        // Later, so that it may meet a flight at any stage.
        if rng.u8(..4) > 0 {
            return Ok(false);
        }
        journal.store.redact(&Secrets::parse(SECRET)?, &journal.author())?;
        Ok(true)
    }

    fn check(&self, events: &[Event], world: &World) {
        assert!(!events.iter().any(|event| event.data().contains(SECRET)), "redaction: an event");
        let found = memchr::memmem::find(&world.contents(&self.database), SECRET.as_bytes());
        assert_eq!(found, None, "redaction: the file still holds the secret");
    }
}
