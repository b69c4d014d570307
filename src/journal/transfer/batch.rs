//! Reads a batch of drafts from JSON Lines.

use std::io::Read;

use crate::base::limits;
use crate::base::parse::{self, Spot};
use crate::journal::Draft;
use crate::journal::data::Readable;
use crate::system::input;
use crate::{Error, Result};

/// A batch's text. It is parsed as it is used, because drafts take several times the room.
pub struct Batch(Vec<u8>);

impl Batch {
    /// Reads a whole batch and checks its form, so that neither step holds the write lock.
    pub fn read(reader: impl Read) -> Result<Self> {
        let batch = Self(input::read_within(reader, "the batch", limits::BATCH_BYTES)?);
        batch.drafts().try_for_each(|(line, draft)| {
            draft.map(drop).map_err(|error| error.within(format_args!("line {line}")))
        })?;
        Ok(batch)
    }

    /// Each draft, with the number of its line.
    pub fn drafts(&self) -> impl Iterator<Item = (u64, Result<Draft>)> {
        let read = |line: String| {
            let line = Readable::new(&line);
            let (draft, mut findings) = parse::read_json(&line.text, |it| read_draft(it, &line))?;
            // A misspelled `expect_version` or `key` would quietly drop a guarantee.
            findings.faults.append(&mut findings.warnings);
            findings.check("the event")?;
            draft.unwrap_or_else(|| Err(Error::input("this is not an event")))
        };
        let lines = input::lines(self.0.as_slice(), limits::GRAPH_BYTES);
        lines.map(move |(number, line)| (number, line.and_then(read)))
    }
}

fn read_draft(line: Spot<'_>, text: &Readable<'_>) -> Option<Result<Draft>> {
    let fields = line.fields(&["stream", "type", "data", "key", "expect_version"]);
    let [stream, event_type] = ["stream", "type"].map(|key| fields.need(key)?.text());
    let data = fields.get("data").map_or("{}", |data| text.original(data.raw()));
    let (key, expect_version) =
        (fields.get("key").and_then(|key| key.text()), fields.count("expect_version"));
    Some(Draft::new(&stream?, &event_type?, data).map(|draft| Draft {
        key,
        expect_version,
        ..draft
    }))
}
