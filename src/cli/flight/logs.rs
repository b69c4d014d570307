use std::fs::File;
use std::time::Duration;

use crate::base::error::IoContext;
use crate::cli::{Context, Exit};
use crate::flight::graph::Id;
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
        let mut masker = handle.masker();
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
            log.iter_mut().try_for_each(|log| cx.ui.relay(log, &mut masker, false))?;
            let is_to_come = attempt.is_none()
                && status == NodeStatus::Pending
                && handle.liveness().has_driver();
            let is_running =
                attempt == Some(latest) && status == NodeStatus::Running && handle.is_attended(ix);
            if !(self.follow && (is_running || is_to_come)) {
                // What it printed between the read above and its end.
                return match &mut log {
                    Some(log) if log.metadata().is_ok_and(|log| log.len() == 0) => {
                        cx.ui.note(format_args!("{id} has printed nothing"));
                        Ok(Exit::DONE)
                    }
                    Some(log) => cx.ui.relay(log, &mut masker, true).map(|()| Exit::DONE),
                    None => Err(Error::not_found(no_output(&id, attempt, latest)).hint(format!(
                        "`{}` says where it stands",
                        flight.command("why", Some(&id))
                    ))),
                };
            }
            cx.ui.pause(Duration::from_millis(100))?;
            handle.catch_up()?;
        }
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
