use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use super::Target;
use crate::base::error::IoContext;
use crate::base::secrets::Masker;
use crate::cli::ui::{BAD, DIM, Ui};
use crate::cli::{Context, Exit};
use crate::flight::graph::Id;
use crate::flight::live::Handle;
use crate::flight::state::phase::NodeStatus;
use crate::worker::{Story, StoryStep};
use crate::{Error, ErrorKind, Result};

/// A call that ends within this time gets one line, and a longer one also a line while it runs.
const QUIET: Duration = Duration::from_secs(1);

/// Print a node's output
///
/// On a terminal, an agent's output is shown as steps. A pipe gets it as it was printed.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// The node
    node: Option<String>,
    /// An earlier attempt, counting from 1 [default: the latest]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Keep printing until the attempt is over
    #[arg(short, long)]
    follow: bool,
    /// Show only the last N steps
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u16))]
    last: Option<u16>,
    /// Show steps, even in a pipe
    #[arg(long)]
    steps: bool,
    /// Give each step as a line of JSON
    #[arg(long)]
    json: bool,
    /// Show the output as it was printed, even on a terminal
    #[arg(long, conflicts_with_all = ["last", "steps", "json"])]
    raw: bool,
}

/// A log that is being shown.
enum Shown {
    Raw(File, Masker),
    Steps { story: Box<Story>, last_step_at: Instant },
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let (mut handle, id) = self.target.open_node(cx, self.node.clone())?;
        let (ui, mut attempt, mut log) = (cx.ui, self.attempt, None);
        loop {
            let flight = handle.flight();
            let ix =
                flight.route().locate(&id).map_err(|error| error.with_kind(ErrorKind::NotFound))?;
            let (latest, status) = (flight.history(ix).attempt, flight.board[ix].status());
            attempt = attempt.or((latest > 0).then_some(latest));
            let is_to_come = attempt.is_none()
                && status == NodeStatus::Pending
                && handle.liveness().has_driver();
            let is_running =
                attempt == Some(latest) && status == NodeStatus::Running && handle.is_attended(ix);
            if let (None, Some(path)) =
                (&log, attempt.and_then(|attempt| handle.log_file(&id, attempt)))
            {
                let shown = self.open(ui, &handle, &path, flight.node(ix).run.is_none())?;
                log = Some((shown, path));
            }
            log.iter_mut().try_for_each(|(shown, _)| self.catch_up(ui, shown))?;
            if !(self.follow && (is_running || is_to_come)) {
                let (shown, path) = log.ok_or_else(|| {
                    let why = flight.command("why", Some(&id));
                    Error::not_found(no_output(&id, attempt, latest))
                        .hint(format!("`{why}` says where it stands"))
                })?;
                match shown {
                    Shown::Raw(mut file, mut masker) => ui.relay(&mut file, &mut masker, true)?,
                    Shown::Steps { mut story, .. } => {
                        story.end().iter().for_each(|it| self.show(ui, it))
                    }
                }
                if path.metadata().is_ok_and(|log| log.len() == 0) {
                    ui.note(format_args!("{id} has printed nothing"));
                } else if let (None, Some(shown @ 2..), true) =
                    (self.attempt, attempt, ui.is_terminal())
                {
                    ui.note(format_args!("This was attempt {shown}. `--attempt N` shows another."));
                }
                return Ok(Exit::DONE);
            }
            ui.pause(Duration::from_millis(100))?;
            handle.catch_up()?;
        }
    }

    fn open(&self, ui: &Ui, handle: &Handle<'_>, path: &Path, by_agent: bool) -> Result<Shown> {
        let file = File::open(path).doing("read", path)?;
        let asks_for_steps = self.steps || self.json || self.last.is_some();
        if self.raw || !(asks_for_steps || by_agent && ui.is_terminal()) {
            return Ok(Shown::Raw(file, handle.masker()?));
        }
        let mut story = Box::new(handle.story(path)?);
        let earlier = match self.last.map(usize::from) {
            Some(count) if self.follow => story.skip_to_last(count),
            Some(count) => story.last(count),
            None => Vec::new(),
        };
        earlier.iter().for_each(|step| self.show(ui, step));
        Ok(Shown::Steps { story, last_step_at: Instant::now() })
    }

    fn catch_up(&self, ui: &Ui, shown: &mut Shown) -> Result<()> {
        match shown {
            Shown::Raw(file, masker) => {
                keep_within(file);
                ui.relay(file, masker, false)
            }
            Shown::Steps { story, last_step_at } => {
                story.read(|step| {
                    self.show(ui, &step);
                    *last_step_at = Instant::now();
                    ui.still_read().is_ok()
                });
                if last_step_at.elapsed() >= QUIET {
                    story.running().iter().for_each(|step| self.show(ui, step));
                    *last_step_at = Instant::now();
                }
                ui.still_read()
            }
        }
    }

    fn show(&self, ui: &Ui, step: &StoryStep) {
        if self.json {
            return ui.json(step);
        }
        let (verb, detail) = step.columns();
        ui.say_tagged(if step.is_setback() { BAD } else { DIM }, verb, detail);
    }
}

/// A log that reaches its cap gets shorter, and is then followed from its new end.
fn keep_within(log: &mut File) {
    let len = log.metadata().map_or(u64::MAX, |log| log.len());
    if log.stream_position().is_ok_and(|at| at > len) {
        let _ = log.seek(SeekFrom::End(0));
    }
}

fn no_output(node: &Id, attempt: Option<u32>, latest: u32) -> String {
    match attempt {
        Some(attempt) if (1..=latest).contains(&attempt) => {
            format!("attempt {attempt} of {node} ran no command on this machine")
        }
        Some(attempt) if latest > 0 => {
            format!("{node} has no attempt {attempt}: its latest is attempt {latest}")
        }
        _ => format!("{node} has not started, so it has no output"),
    }
}
