//! Reads a batch of drafts from JSON Lines.

use std::io::BufRead;

use crate::base::limits;
use crate::base::parse::{self, Spot};
use crate::journal::Draft;
use crate::system::input::{self};
use crate::{Error, Result};

/// Each draft, with the number of its line.
pub fn read_batch(reader: impl BufRead) -> Result<Vec<(Option<u64>, Draft)>> {
    let mut drafts = Vec::new();
    let mut bytes = 0;
    for (number, line) in input::lines(reader, limits::GRAPH_BYTES) {
        let draft = line.and_then(|line| {
            bytes += line.len();
            limits::check_size("the batch", bytes, limits::BATCH_BYTES)?;
            let (draft, mut findings) = parse::read_json(&line, read_draft)?;
            // A misspelled `expect_version` or `key` would quietly drop a guarantee.
            findings.faults.append(&mut findings.warnings);
            findings.check("the event")?;
            draft.unwrap_or_else(|| Err(Error::input("this is not an event")))
        });
        drafts.push((
            Some(number),
            draft.map_err(|error| error.within(format_args!("line {number}")))?,
        ));
    }
    Ok(drafts)
}

fn read_draft(line: Spot<'_>) -> Option<Result<Draft>> {
    let fields = line.fields(&["stream", "type", "data", "key", "expect_version"]);
    let [stream, event_type] = ["stream", "type"].map(|key| fields.need(key)?.text());
    let data = fields.get("data").map_or("{}", |data| data.raw());
    let (key, expect_version) =
        (fields.get("key").and_then(|key| key.text()), fields.count("expect_version"));
    Some(Draft::new(&stream?, &event_type?, data).map(|draft| Draft {
        key,
        expect_version,
        ..draft
    }))
}
