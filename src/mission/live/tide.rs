//! The tide launcher: `tide companion open`, for its plan, and with `--run` only to launch.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::Deserialize;

use super::{Fault, Missions, Setback};
use crate::base::{credential, text};
use crate::mission::record::{Launcher, Opaque, Record, Seat};
use crate::system::{files, process};
use crate::{Error, Result};

/// The states in which tide types the brief's path. In any other, the seat would never see it.
const DELIVERING: [&str; 3] =
    ["create", "archive-then-create", "re-arm: launch in the existing shell"];

#[derive(Deserialize)]
pub struct Plan {
    pub session: String,
    pub state: String,
    #[serde(default)]
    pub refused: Opaque,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ran {
    executed: Option<bool>,
    session: Option<String>,
    state: Option<String>,
    session_id: Opaque,
    run: Run,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Run {
    warnings: Vec<Opaque>,
    steps: Vec<RunStep>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RunStep {
    step: String,
}

impl Run {
    /// Whether tide lists what it did, and stopped while it waited for the seat's agent.
    fn typed_nothing(&self) -> bool {
        const BEFORE_TYPING: [&str; 3] = ["renamed", "created", "launched"];
        let is_early = |it: &RunStep| BEFORE_TYPING.contains(&it.step.as_str());
        !self.steps.is_empty() && self.steps.iter().all(is_early)
    }
}

/// Refuses values that another program would take for options of its own.
pub fn check_values(episode: &str, launcher: &Launcher) -> Result<(), Setback> {
    let values = [episode, &launcher.seat];
    if values.contains(&"--run") || launcher.add_dirs.iter().any(|folder| folder.ends_with("--run"))
    {
        return Err(
            Fault::Guarded.of(Error::refused("only a launch may pass --run").hint("take it out"))
        );
    }
    if episode.trim().is_empty()
        || values.iter().any(|value| value.starts_with('-') || value.contains(text::is_control))
    {
        return Err(Error::input(
            "the episode or the seat is blank, begins with a dash, or is not one line",
        )
        .hint("give a plain name")
        .into());
    }
    Ok(())
}

impl Plan {
    pub fn refusal(&self) -> Option<Error> {
        (!DELIVERING.contains(&self.state.as_str())).then(|| {
            Error::refused(format!(
                "tide's plan for {} is {:?}, which would not type the brief",
                self.session, self.state
            ))
            .hint("close the seat, or archive it on the person's word, then launch")
        })
    }
}

impl Missions<'_> {
    pub(super) fn tide_plan(&self, record: &Record, brief: &Path) -> Result<Plan, Setback> {
        check_values(&record.episode.r#ref, &record.launcher)?;
        let no_plan = |why: String| {
            Fault::NoPlan.of(Error::failed(format!("tide could not plan: {why}"))
                .hint("mend that, then try again"))
        };
        let output = process::run(&mut command(record, brief), b"", Duration::from_secs(60))
            .map_err(|cause| no_plan(cause.to_string()))?;
        // tide exits 4 for a state that it refuses, and may still say which.
        let plan = serde_json::from_str(&self.scrubbed(&output.stdout))
            .ok()
            .filter(|_| matches!(output.status.code(), Some(0 | 4)));
        plan.ok_or_else(|| {
            no_plan(format!("it ended with {}. {}", output.status, self.quote(&output.stderr)))
        })
    }

    /// Opens the seat. `None` if tide was killed, and so did not say how far it got.
    pub(super) fn tide_run(&self, record: &Record, authorized_by: &str) -> Option<Result<Seat>> {
        let ran = files::lock_file(&self.private_file(&record.id, "tide"), Duration::ZERO)
            .and_then(|mut log| {
                // As its stderr, the lock lasts as long as tide does. Its stdin is the terminal that it insists on.
                let output = log.set_len(0).and_then(|()| log.try_clone()).and_then(|stderr| {
                    command(record, &record.prompt.brief)
                        .arg("--run")
                        .stdin(Stdio::inherit())
                        .stderr(stderr)
                        .output()
                });
                let mut said = Vec::new();
                let _ = (
                    log.rewind().and_then(|()| (&log).take(4096).read_to_end(&mut said)),
                    log.set_len(0),
                    log.unlock(),
                );
                output
                    .map(|output| (output, self.quote(&said)))
                    .map_err(|cause| Error::failed(format!("cannot run tide: {cause}")))
            });
        let (output, said) = match ran {
            Ok(ran) => ran,
            Err(error) => return Some(Err(error)),
        };
        let (code, ran) = (
            output.status.code()?,
            serde_json::from_str::<Ran>(&self.scrubbed(&output.stdout)).unwrap_or_default(),
        );
        if code != 3 && (code != 0 || ran.executed == Some(false)) {
            let again = format!(
                "{} launch {} --authorized-by {}",
                self.services.program,
                record.id,
                text::shell_word(authorized_by)
            );
            return Some(Err(Error::failed(format!("tide did not open the seat (exit {code}). {said}"))
                .hint(format!("the mission stays prepared. tide runs only in controller mode on a terminal, so run this there: {again}"))));
        }
        let quoted = |warning: &Opaque| {
            self.quote(warning.as_str().map_or(warning.to_string(), String::from).as_bytes())
        };
        let mut warnings: Vec<String> = ran.run.warnings.iter().map(quoted).collect();
        if code == 3 && ran.run.typed_nothing() {
            let problem =
                format!("tide opened the seat, but never typed the brief: {}", warnings.join("; "));
            return Some(Err(Error::failed(problem)
                .hint("the mission stays prepared. Close that seat, then launch again")));
        }
        warnings.extend((code == 3 && warnings.is_empty()).then(|| format!("it exited 3. {said}")));
        let session = ran.session.or(record.launcher.session.clone());
        Some(Ok(Seat {
            via: Some("tide".into()),
            state: ran.state,
            session,
            tide_session_id: ran.session_id,
            warnings,
            ..Seat::default()
        }))
    }

    /// The seat of a run that did not report. Only a plan that is as it was `before` shows that there is none.
    pub(super) fn tide_find(&self, record: &Record, before: Option<&str>) -> Result<Option<Seat>> {
        if files::is_locked(&self.private_file(&record.id, "tide")) {
            return Err(Error::busy("tide is still running").hint("try again in two minutes"));
        }
        let Plan { session, state, .. } =
            self.tide_plan(record, &record.prompt.brief).map_err(|setback| setback.error)?;
        let has_opened = before.is_some_and(|before| before != state);
        Ok(has_opened.then(|| Seat {
            via: Some("tide".into()),
            state: Some(state),
            session: Some(session),
            ..Seat::default()
        }))
    }

    fn quote(&self, output: &[u8]) -> String {
        credential::excerpt(&self.scrubbed(output), 500)
    }

    fn scrubbed(&self, output: &[u8]) -> String {
        self.services.scrub(&String::from_utf8_lossy(output))
    }
}

fn command(record: &Record, brief: &Path) -> Command {
    let mut command = Command::new("tide");
    command
        .args([
            "companion",
            "open",
            "--episode",
            &record.episode.r#ref,
            "--seat",
            &record.launcher.seat,
            "--brief",
        ])
        .arg(brief);
    for folder in &record.launcher.add_dirs {
        command.arg("--add-dir").arg(folder);
    }
    command.args(["--format", "json"]);
    command
}
