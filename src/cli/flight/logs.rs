use std::fs::File;
use std::time::Duration;

use crate::cli::{Context, Exit};
use crate::error::IoContext;
use crate::flight::phase::NodeStatus;
use crate::{Error, ErrorKind, Result};

/// Print a node's output
#[derive(clap::Args)]
pub struct Args {
    /// The flight
    flight: String,
    /// The node
    node: String,
    /// An earlier attempt, counting from 1 [default: the latest]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Keep printing until the attempt is over
    #[arg(short, long)]
    follow: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let (mut handle, id) = (cx.flight(&self.flight)?, self.node.as_str().into());
        let (mut attempt, mut log) = (self.attempt, None);
        let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        loop {
            let flight = handle.flight();
            let ix =
                flight.route().locate(&id).map_err(|error| error.with_kind(ErrorKind::NotFound))?;
            let (latest, status) = (flight.history(ix).attempt, flight.board[ix].status());
            attempt = attempt.or((latest > 0).then_some(latest));
            if let (None, Some(path)) =
                (&log, attempt.and_then(|attempt| handle.log_file(&id, attempt)))
            {
                log = Some(File::open(&path).doing("read", &path)?);
            }
            log.iter_mut().try_for_each(|log| cx.ui.relay(log, &mut decoder))?;
            let is_to_come = attempt.is_none()
                && status == NodeStatus::Pending
                && handle.liveness().has_driver();
            let is_running =
                attempt == Some(latest) && status == NodeStatus::Running && handle.is_attended(ix);
            if !(self.follow && (is_running || is_to_come)) {
                // What it printed between the read above and its end.
                return match &mut log {
                    Some(log) => cx.ui.relay(log, &mut decoder).map(|()| Exit::DONE),
                    None => Err(Error::not_found(format!(
                        "there is no output of {id} here: it is {status}, after {latest} attempts"
                    ))
                    .hint(format!("`{}` says where it stands", flight.command("why", Some(&id))))),
                };
            }
            cx.ui.pause(Duration::from_millis(100))?;
            handle.catch_up()?;
        }
    }
}
