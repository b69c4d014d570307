use crate::base::{limits, text};
use crate::cli::context::{Force, Format};
use crate::cli::{Context, Exit};
use crate::journal::{Appended, Batch, Cursor};
use crate::system::input;
use crate::{Draft, Event, Result};

/// Admit and commit an event
///
/// Streams named note/NAME take any type and any JSON object. An event for a machine's stream
/// has to pass that machine's rules.
#[derive(clap::Args)]
pub struct Args {
    /// The stream, as KIND/NAME
    #[arg(required_unless_present = "batch")]
    stream: Option<String>,
    /// What happened
    #[arg(required_unless_present = "batch", value_name = "TYPE")]
    event_type: Option<String>,
    /// The details, as a JSON object: inline, from a file, or from stdin
    #[arg(long, value_name = "JSON|@FILE|-", default_value = "{}")]
    data: String,
    /// Append only if the stream is at this version; 0 for a new stream
    #[arg(long, value_name = "N")]
    expect_version: Option<u64>,
    /// An idempotency key: repeating the same append gives back the first event
    #[arg(long)]
    key: Option<String>,
    /// Read JSON Lines of {stream, type, data, key, expect_version} from stdin; all or nothing
    #[arg(long, conflicts_with_all = ["stream", "data", "expect_version", "key"])]
    batch: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    force: Force,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.force.apply(cx);
        if self.batch {
            return self.append_batch(cx).map(|()| Exit::DONE);
        }
        let Appended { event, repeated } = cx.journal.append_one(self.draft()?)?;
        if self.format.json {
            cx.ui.json(&event);
        } else {
            let verb = if repeated { "already have" } else { "appended" };
            let Event { stream, version, seq, .. } = event;
            cx.ui.say(format_args!("{verb} {stream} version {version} (seq {seq})"));
        }
        Ok(Exit::DONE)
    }

    fn append_batch(&self, cx: &Context<'_>) -> Result<()> {
        let (batch, mut seqs, mut added) = (Batch::read(std::io::stdin())?, Vec::new(), 0);
        let drafts = batch.drafts().map(|(line, draft)| (Some(line), draft));
        cx.journal.append_placed(drafts, |Appended { event, repeated }| {
            added += usize::from(!repeated);
            seqs.push(event.seq);
        })?;
        if self.format.json {
            return cx.journal.store.visit(Cursor::Listed(seqs.into_iter()), |event| {
                cx.ui.json(&event);
                cx.ui.still_read()
            });
        }
        let (events, repeated) = (text::count(added, "event"), seqs.len() - added);
        cx.ui.say(format_args!("appended {events}; {repeated} already there"));
        Ok(())
    }

    fn draft(&self) -> Result<Draft> {
        let (stream, event_type) = (self.stream.as_deref(), self.event_type.as_deref());
        // The largest events carry a graph. The limit for this one is checked when it is sealed.
        let data = input::read_argument(&self.data, limits::GRAPH_BYTES)?;
        let draft = Draft::new(stream.unwrap_or_default(), event_type.unwrap_or_default(), &data)?;
        Ok(Draft { key: self.key.clone(), expect_version: self.expect_version, ..draft })
    }
}
