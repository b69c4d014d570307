//! Tells a person that a flight needs them. A failure here is recorded, and stops nothing.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::Mutex;

use crate::base::text;
use crate::flight::event::{FailureKind, FlightEvent};
use crate::flight::phase::NodeStatus;
use crate::flight::settings::Notify;
use crate::flight::{Flight, Status};
use crate::system::process;
use crate::worker;

const TIMEOUT: Duration = Duration::from_secs(15);
const SPEAKERS: [&str; 4] = ["say", "spd-say", "espeak-ng", "espeak"];

/// Where pushes go. A URL is often a secret in itself, so these never enter the journal.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Endpoints {
    pub command: Option<String>,
    pub url: Option<String>,
    /// Where the command runs: beside the file that names it.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
}

impl Endpoints {
    const NONE: &str =
        "there is nowhere to push: set `command` or `url` under [notify] in contrail.toml";

    pub(super) fn warn_if_mute(&self, policy: Notify) {
        if policy.pushes() && self.command.is_none() && self.url.is_none() {
            tracing::warn!("{}", Self::NONE);
        }
        if policy.speaks()
            && let Err(cause) = speaker()
        {
            tracing::warn!("nothing can speak: {cause}");
        }
    }
}

fn speaker() -> Result<&'static str, String> {
    let found = SPEAKERS.into_iter().find(|speaker| worker::is_installed(speaker, Path::new("/")));
    found.ok_or_else(|| format!("none of {} is installed", SPEAKERS.join(", ")))
}

/// One line for a person. It starts with a fixed word, so no program takes it for an option.
pub struct Notice(String);

impl Notice {
    fn new(flight: &Flight, what: &str) -> Self {
        let overspending = flight.overspending().map(|it| format!(" ({it})")).unwrap_or_default();
        Self(
            text::printable(&text::clip(
                &text::one_line(&format!("Flight {}{overspending}: {what}", flight.name)),
                500,
            ))
            .into_owned(),
        )
    }

    /// The notice that an event calls for, if any.
    pub fn of(flight: &Flight, event: &FlightEvent) -> Option<Self> {
        match event {
            FlightEvent::GateParked { node, .. } => {
                Some(Self::new(flight, &format!("gate {node} is parked, and needs your answer")))
            }
            FlightEvent::AttemptStalled { shortage: Some(shortage), .. } => {
                Some(Self::short_of(flight, shortage))
            }
            FlightEvent::AttemptStalled { node, .. } => {
                Some(Self::new(flight, &format!("leg {node} has stalled")))
            }
            FlightEvent::LegFailed { node, failure, .. } => {
                let is_repaired = flight.grant_for(flight.route().find(node)?).is_some();
                let what = if failure.kind == FailureKind::Question {
                    "needs your answer"
                } else {
                    "has failed"
                };
                let notice = format!("leg {node} {what}: {}", failure.message);
                (!is_repaired && flight.ended.is_none()).then(|| Self::new(flight, &notice))
            }
            _ => None,
        }
    }

    pub fn returned(flight: &Flight) -> Self {
        let (status, stats) = (flight.status(), flight.stats());
        let detail = match (status, flight.paused) {
            (Status::Blocked, _) => {
                let failure = |ix| {
                    format!(
                        "{}: {}",
                        flight.route().id(ix),
                        flight.history(ix).last_failure.as_ref().map_or("", |it| &it.message)
                    )
                };
                text::list(flight.board.with_status(NodeStatus::Failed).map(failure))
            }
            (Status::NeedsInput, _) => text::list(
                flight.board.with_status(NodeStatus::Parked).map(|ix| flight.route().id(ix)),
            ),
            (Status::Paused, Some(pause)) => format!(
                "{}, after {} and {}",
                pause.explanation(),
                text::count(stats.waves, "wave"),
                flight.spend()
            ),
            _ => format!(
                "{} of {} done, {}",
                stats.done,
                stats.total,
                text::count(stats.overruns, "overrun")
            ),
        };
        Self::new(flight, &format!("{status}. {detail}"))
    }

    pub fn short_of(flight: &Flight, shortage: &str) -> Self {
        Self::new(flight, &format!("it waits, because {shortage}. It goes on once that is mended"))
    }

    pub fn driver_died(flight: &Flight, how: &str) -> Self {
        Self::new(flight, &format!("its driver {how}. Run {}", flight.command("resume", None)))
    }

    /// Sends it every way that `policy` asks for, and gives an event for each that failed.
    pub async fn send(&self, policy: Notify, endpoints: &Endpoints) -> Vec<FlightEvent> {
        let mut outcomes = Vec::new();
        if policy.pushes() {
            if let Some(script) = &endpoints.command {
                let mut shell = Command::new("/bin/sh");
                shell.args(["-c", script]);
                shell.current_dir(endpoints.folder.as_deref().unwrap_or(Path::new(".")));
                outcomes.push(("command", self.run(shell).await));
            }
            if let Some(url) = &endpoints.url {
                outcomes.push(("webhook", self.post(url.clone()).await));
            }
            if outcomes.is_empty() {
                outcomes.push(("push", Err(Endpoints::NONE.into())));
            }
        }
        if policy.speaks() {
            outcomes.push(("speech", self.speak().await));
        }
        let failed = |(channel, outcome): (&str, Result<(), String>)| {
            Some(FlightEvent::NotificationFailed { channel: channel.into(), cause: outcome.err()? })
        };
        outcomes.into_iter().filter_map(failed).collect()
    }

    /// A gate that parks often ends the run too, and two voices at once say nothing.
    async fn speak(&self) -> Result<(), String> {
        static VOICE: Mutex<()> = Mutex::const_new(());
        let turn = tokio::time::timeout(TIMEOUT, VOICE.lock()).await;
        let _turn = turn.map_err(|_| "earlier notices were still being spoken")?;
        let mut speaker = Command::new(speaker()?);
        speaker.arg(&self.0);
        self.run(speaker).await
    }

    /// The command's own words stay out of the cause, since they may quote its secrets.
    async fn run(&self, mut command: Command) -> Result<(), String> {
        command.env("CONTRAIL_MESSAGE", &self.0);
        match process::run_async(command, format!("{}\n", self.0).into(), TIMEOUT).await {
            Ok(output) if output.status.success() => Ok(()),
            Ok(output) => Err(format!("it ended with {}", output.status)),
            Err(cause) if cause.kind() == ErrorKind::TimedOut => {
                Err(format!("it took more than {} s", TIMEOUT.as_secs()))
            }
            Err(cause) => Err(format!("it did not start: {cause}")),
        }
    }

    async fn post(&self, url: String) -> Result<(), String> {
        let message = self.0.clone();
        let post = move || {
            crate::system::http::agent(TIMEOUT)
                .post(&url)
                .header("Title", "contrail")
                .content_type("text/plain; charset=utf-8")
                .send(&message)
                .and_then(|reply| match reply.status() {
                    status if status.is_success() => Ok(()),
                    status => Err(ureq::Error::StatusCode(status.as_u16())),
                })
        };
        tokio::task::spawn_blocking(post).await.map_err(|cause| cause.to_string())?.map_err(
            |error| match error {
                // These would quote the URL.
                ureq::Error::BadUri(_) | ureq::Error::Http(_) => "the URL is not valid".into(),
                error => error.to_string(),
            },
        )
    }
}
