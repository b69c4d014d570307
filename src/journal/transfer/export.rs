//! The export file: JSON Lines between a header and a trailer, with nothing of redb in it.

use std::io::BufRead;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::base::json::to_json;
use crate::base::limits;
use crate::journal::cache::replica::no_such_stream;
use crate::journal::integrity::chains::{Chains, Verified, Witness};
use crate::journal::integrity::damage::Damage;
use crate::journal::store::record;
use crate::journal::store::tables::refuse_newer;
use crate::journal::{Actor, Data, Digest, Event, FIRST_FORMAT, Head, Role, Store, StreamId, View};
use crate::system::input;
use crate::{Error, ErrorKind, Result, Timestamp};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Frame {
    /// The first line. `stream` is set when the file holds that stream alone.
    ContrailExport { format: u32, stream: Option<StreamId> },
    /// The last line: the head over the file's events. Without it the file was cut short.
    End(Head),
}

/// All that the first line of every format, past or future, has in common.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum AnyHeader {
    ContrailExport { format: u32 },
}

/// An event as a file claims it to be.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line<'a> {
    seq: u64,
    format: u32,
    stream: StreamId,
    version: u64,
    #[serde(rename = "type")]
    event_type: String,
    at: Timestamp,
    actor: LineActor,
    key: Option<String>,
    prev: Digest,
    hash: Digest,
    #[serde(borrow)]
    data: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LineActor {
    name: String,
    role: Role,
}

impl Store {
    /// Gives `write_line` each line of an export of one stream, or of the whole journal.
    pub fn export(
        &self,
        only: Option<&StreamId>,
        mut write_line: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        self.read(|view| {
            let events: Box<dyn Iterator<Item = Result<Event>>> = match only {
                Some(stream) if view.tip(stream)?.is_none() => return Err(no_such_stream(stream)),
                Some(stream) => Box::new(view.stream_after(stream, 0)?),
                None => Box::new(view.events_after(0)?.map(|row| Ok(row?.0))),
            };
            // An older build can still take a stream that has nothing newer in it.
            let format = only.map_or_else(|| view.format(), |it| view.format_of_stream(it))?;
            write_line(&to_json(&Frame::ContrailExport { format, stream: only.cloned() }))?;
            let mut chains = Chains::default();
            for event in events {
                let event = event?;
                chains.follow(&event)?;
                write_line(&to_json(&event))?;
            }
            write_line(&to_json(&Frame::End(chains.head)))
        })
    }
}

impl View {
    fn format_of_stream(&self, stream: &StreamId) -> Result<u32> {
        let mut events = self.stream_after(stream, 0)?;
        events.try_fold(FIRST_FORMAT, |newest, event| Ok(newest.max(event?.format)))
    }
}

/// Checks an export line by line, showing `visit` each event that has passed so far.
pub fn read_export(
    reader: impl BufRead,
    anchor: Option<Head>,
    mut visit: impl FnMut(Event) -> Result<()>,
) -> Result<Verified> {
    const LINE_BYTES: usize = limits::GRAPH_BYTES + limits::DATA_BYTES;
    let mut reading = Reading::default();
    let mut at_anchor = anchor.filter(|anchor| anchor.seq == 0).map(|_| Head::default());
    let mut last_line = 0;
    for (number, line) in input::lines(reader, LINE_BYTES) {
        last_line = number;
        let event = line.and_then(|line| reading.take(line.trim()));
        let visited = event.and_then(|event| event.map_or(Ok(()), &mut visit));
        visited.map_err(|error| error.within(format_args!("line {number}")))?;
        if anchor.is_some_and(|anchor| anchor.seq == reading.chains.head.seq) {
            at_anchor = Some(reading.chains.head);
        }
    }
    if last_line == 0 {
        return Err(damaged("the export is empty"));
    }
    if !matches!(reading.stage, Stage::Ended) {
        return Err(damaged(format!(
            "the export was cut short: it stops after line {last_line}, with no closing line"
        )));
    }
    if let Some(anchor) = anchor {
        Witness::anchor(anchor).check(at_anchor, reading.chains.head.seq).map_err(damaged)?;
    }
    Ok(reading.chains.verified())
}

#[derive(Default)]
struct Reading {
    stage: Stage,
    chains: Chains,
    last_seq: u64,
}

#[derive(Default)]
enum Stage {
    #[default]
    Header,
    Events {
        format: u32,
        only: Option<StreamId>,
    },
    Ended,
}

impl Reading {
    fn take(&mut self, line: &str) -> Result<Option<Event>> {
        if let Stage::Header = self.stage
            && let Ok(AnyHeader::ContrailExport { format }) = serde_json::from_str(line)
        {
            refuse_newer("the export", format)?;
        }
        match (&self.stage, serde_json::from_str(line)) {
            (Stage::Header, Ok(Frame::ContrailExport { format, stream })) if format > 0 => {
                self.stage = Stage::Events { format, only: stream };
            }
            (Stage::Header, _) => {
                return Err(damaged("this is not the first line of a contrail export"));
            }
            (Stage::Events { .. }, Ok(Frame::End(head))) if head == self.chains.head => {
                self.stage = Stage::Ended
            }
            (Stage::Events { .. }, Ok(Frame::ContrailExport { .. })) => {
                return Err(damaged("the export was cut short: another one starts here"));
            }
            (Stage::Events { .. }, Ok(Frame::End(_))) => {
                return Err(damaged("the closing line does not match the events above it"));
            }
            (Stage::Events { format, only }, Err(_)) => {
                let event = parse_event(line)?;
                if event.format > *format {
                    return Err(damaged(format!(
                        "event {} has format {}, and the export's first line says {format}",
                        event.seq, event.format
                    )));
                }
                self.chains.follow(&event).map_err(damaged)?;
                let in_place = match only {
                    Some(stream) => event.stream == *stream && event.seq > self.last_seq,
                    None => event.seq == self.chains.head.seq,
                };
                if !in_place {
                    return Err(damaged(format!(
                        "event {} does not belong after event {}",
                        event.seq, self.last_seq
                    )));
                }
                self.last_seq = event.seq;
                return Ok(Some(event));
            }
            (Stage::Ended, _) => return Err(damaged("there is more after the closing line")),
        }
        Ok(None)
    }
}

fn parse_event(line: &str) -> Result<Event> {
    let Line { seq, format, stream, version, event_type, at, actor, key, prev, hash, data: raw } =
        serde_json::from_str(line).map_err(not_an_event)?;
    refuse_newer("the event", format)?;
    if format == 0 {
        return Err(damaged("there is no format 0"));
    }
    let actor = Actor { name: actor.name, role: actor.role };
    let data = Data::parse(raw.get()).map_err(damaged)?;
    let event =
        Event { seq, format, stream, version, event_type, at, actor, key, prev, hash, data };
    event.check_names().map_err(damaged)?;
    if record::hash(&event) != hash {
        return Err(damaged(Damage::Altered { seq }));
    }
    Ok(event)
}

fn not_an_event(cause: serde_json::Error) -> Error {
    let cut = || "the export was cut short in the middle of this line".to_owned();
    let whole =
        || format!("this is not an event: {cause}").replace(" at line 1 column", " at column");
    damaged(if cause.is_eof() { cut() } else { whole() })
}

fn damaged(problem: impl ToString) -> Error {
    Error::new(ErrorKind::Damaged, problem.to_string())
        .hint("run `contrail export` again at the source, and copy the file without changing it")
}
