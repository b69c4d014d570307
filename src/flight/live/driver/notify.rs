//! Tells a person that a flight needs them. A failure here is recorded, and stops nothing.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::Mutex;

use crate::flight::event::FlightEvent;
use crate::flight::state::settings::Notify;
use crate::system::pages;

use crate::system::{http, process};
use crate::worker;

pub use crate::flight::explain::notice::Notice;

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
    /// The journal's folder, which says where the web page is served, for a notice to link to.
    #[serde(skip)]
    pub home: Option<PathBuf>,
}

impl Endpoints {
    const NONE: &str =
        "there is nowhere to push: set `command` or `url` under [notify] in contrail.toml";

    pub fn warn_if_mute(&self, policy: Notify) {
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

impl Notice {
    /// Sends the notice every way that `policy` asks for, and gives an event for each that failed.
    pub async fn send(&self, policy: Notify, endpoints: &Endpoints) -> Vec<FlightEvent> {
        let link = endpoints.home.as_deref().and_then(pages::best).map(|origin| self.link(&origin));
        let line = Vec::from_iter([self.to_string()].into_iter().chain(link.clone())).join(" ");
        let mut outcomes = Vec::new();
        if policy.pushes() {
            if let Some(script) = &endpoints.command {
                let mut shell = Command::new("/bin/sh");
                shell.args(["-c", script]);
                shell.current_dir(endpoints.folder.as_deref().unwrap_or(Path::new(".")));
                outcomes.push(("command", Self::run(shell, &line).await));
            }
            if let Some(url) = &endpoints.url {
                outcomes.push(("webhook", Self::post(url.clone(), line, link).await));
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
        speaker.arg(&self.news);
        Self::run(speaker, &self.news).await
    }

    /// The notice's link. It never has the page's token, since a notice passes through other people's servers.
    fn link(&self, origin: &str) -> String {
        let (flight, node) = (
            http::encoded(self.stream.name()),
            self.node.as_ref().map(|it| http::encoded(it.as_str())),
        );
        format!(
            "{origin}/flights/{flight}{}",
            node.map(|node| format!("?node={node}")).unwrap_or_default()
        )
    }

    /// The command's own words stay out of the cause, since they may quote its secrets.
    async fn run(mut command: Command, line: &str) -> Result<(), String> {
        command.env("CONTRAIL_MESSAGE", line);
        match process::run_async(command, format!("{line}\n").into(), TIMEOUT).await {
            Ok(output) if output.status.success() => Ok(()),
            Ok(output) => Err(format!("it ended with {}", output.status)),
            Err(cause) if cause.kind() == ErrorKind::TimedOut => {
                Err(format!("it took more than {} s", TIMEOUT.as_secs()))
            }
            Err(cause) => Err(format!("it did not start: {cause}")),
        }
    }

    async fn post(url: String, message: String, link: Option<String>) -> Result<(), String> {
        let post = move || {
            let request = http::agent(TIMEOUT).post(&url).header("Title", "contrail");
            // ntfy opens this when the notice is tapped.
            (link.iter().fold(request, |request, link| request.header("Click", link)))
                .content_type("text/plain; charset=utf-8")
                .send(&message)
                .and_then(|reply| match reply.status() {
                    status if status.is_success() => Ok(()),
                    status => Err(ureq::Error::StatusCode(status.as_u16())),
                })
        };
        tokio::task::spawn_blocking(post).await.map_err(|cause| cause.to_string())?.map_err(
            |error| match error {
                // These errors would quote the URL.
                ureq::Error::BadUri(_) | ureq::Error::Http(_) => "the URL is not valid".into(),
                error => error.to_string(),
            },
        )
    }
}
