//! The export file: JSON Lines between a header and a trailer, with nothing of redb in it.

use std::collections::BTreeMap;
use std::io::BufRead;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::base::json::to_json;
use crate::base::limits;
use crate::journal::cache::replica::no_such_stream;
use crate::journal::data::Readable;
use crate::journal::integrity::chains::{Chains, Verified, Witness};
use crate::journal::integrity::damage::Damage;
use crate::journal::redact::voucher;
use crate::journal::store::record;
use crate::journal::store::tables::refuse_newer;
use crate::journal::{
    Actor, Cursor, Data, Digest, Event, FIRST_FORMAT, Head, Role, Store, StreamId, View,
};
use crate::system::input;
use crate::{Error, ErrorKind, Result, Timestamp};

pub(super) const LINE_BYTES: usize = limits::GRAPH_BYTES + limits::DATA_BYTES;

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
    redacted: Option<Digest>,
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
        let (format, cursor, redacted_at) = self.read(|view| {
            let (format, cursor) = match only {
                Some(stream) => view.with_its_redactions(stream)?,
                None => (view.format()?, Cursor::Journal(0..view.head()?.seq)),
            };
            Ok((format, cursor, view.redacted_at()?))
        })?;
        write_line(&to_json(&Frame::ContrailExport { format, stream: only.cloned() }))?;
        let mut chains = Chains::default();
        self.visit(cursor, |event| {
            chains.follow(&event)?;
            write_line(&to_json(&event))
        })?;
        if self.read(|view| view.redacted_at())? != redacted_at {
            return Err(Error::conflict("the journal was redacted during the export")
                .hint("delete what was written, which may hold the secret, and export again"));
        }
        write_line(&to_json(&Frame::End(chains.verified()?.head)))
    }
}

impl View {
    /// The events of one stream's export, and their format. An older build can still take a stream
    /// that has nothing newer in it.
    fn with_its_redactions(&self, stream: &StreamId) -> Result<(u32, Cursor)> {
        self.tip(stream)?.ok_or_else(|| no_such_stream(stream))?;
        let (mut format, mut seqs, mut is_redacted) = (FIRST_FORMAT, Vec::new(), false);
        for event in self.stream_after(stream, 0)? {
            let event = event?;
            format = format.max(event.needed_format());
            is_redacted |= event.redacted.is_some();
            seqs.push(event.seq);
        }
        if is_redacted {
            for tip in self.tips(voucher::PREFIX)? {
                if voucher::subject_of(&self.event(tip.seq)?).as_ref() == Some(stream) {
                    seqs.push(tip.seq);
                }
            }
            seqs.sort_unstable();
        }
        Ok((format, Cursor::Listed(seqs.into_iter())))
    }
}

/// Checks an export line by line, showing `visit` each event that has passed so far.
pub fn read_export(
    reader: impl BufRead,
    anchors: &[Witness],
    mut visit: impl FnMut(Event) -> Result<()>,
) -> Result<Verified> {
    let mut reading = Reading::default();
    let mut at_anchors: BTreeMap<_, _> = anchors.iter().map(|it| (it.seen.seq, None)).collect();
    let mut last_line = 0;
    for (number, line) in input::lines(reader, LINE_BYTES) {
        last_line = number;
        let event = line.and_then(|line| reading.take(line.trim()));
        let visited = event.and_then(|event| event.map_or(Ok(()), &mut visit));
        visited.map_err(|error| error.within(format_args!("line {number}")))?;
        if let Some(found) = at_anchors.get_mut(&reading.chains.head.seq) {
            *found = Some(reading.chains.head);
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
    for anchor in anchors {
        let checked = anchor.check(at_anchors[&anchor.seen.seq], reading.chains.head.seq);
        checked.map_err(|damage| match reading.is_one_stream {
            true => damage.bare().hint(
                "this export is of one stream, so its anchor is the closing line of an earlier \
                 export of that stream, and not a journal's head",
            ),
            false => damaged(damage),
        })?;
    }
    reading.chains.verified().map_err(damaged)
}

#[derive(Default)]
struct Reading {
    stage: Stage,
    chains: Chains,
    last_seq: u64,
    is_one_stream: bool,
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
        let frame = serde_json::from_str::<Frame>(line);
        if let Ok(frame) = &frame {
            check_spelling(line, frame)?;
        }
        match (&self.stage, frame) {
            (Stage::Header, Ok(Frame::ContrailExport { format, stream })) if format > 0 => {
                self.is_one_stream = stream.is_some();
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
                if event.needed_format() > *format {
                    return Err(damaged(format!(
                        "event {} has format {}, and the export's first line says {format}",
                        event.seq,
                        event.needed_format()
                    )));
                }
                self.chains.follow(&event).map_err(damaged)?;
                let in_place = match only {
                    Some(stream) => {
                        let is_of_it = event.stream == *stream
                            || voucher::subject_of(&event).as_ref() == Some(stream);
                        is_of_it && event.seq > self.last_seq
                    }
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

pub(super) fn parse_event(line: &str) -> Result<Event> {
    let readable = Readable::new(line);
    let Line {
        seq,
        format,
        stream,
        version,
        event_type,
        at,
        actor,
        key,
        prev,
        hash,
        redacted,
        data: raw,
    } = serde_json::from_str(&readable.text).map_err(not_an_event)?;
    refuse_newer("the event", format)?;
    if format == 0 {
        return Err(damaged("there is no format 0"));
    }
    let actor = Actor { name: actor.name, role: actor.role };
    let data = Data::parse(readable.original(raw.get())).map_err(damaged)?;
    let event = Event {
        seq,
        format,
        stream,
        version,
        event_type,
        at,
        actor,
        key,
        prev,
        hash,
        redacted,
        data,
    };
    event.check_names().map_err(damaged)?;
    if record::hash(&event) != hash {
        return Err(damaged(Damage::Altered { seq }));
    }
    check_spelling(line, &event).map(|()| event)
}

/// A line has one spelling, so that every verifier takes the same lines and hashes the same bytes.
fn check_spelling(line: &str, read: &impl Serialize) -> Result<()> {
    let spelled = to_json(read);
    if line == spelled {
        return Ok(());
    }
    let same = line.chars().zip(spelled.chars()).take_while(|(one, other)| one == other).count();
    Err(damaged(format!("it is not spelled as the format requires, from column {}", same + 1)))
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
