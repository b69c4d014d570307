//! `inflight hook`. A harness takes exit code 2 as an order to block the agent, so whatever goes
//! wrong here, from its arguments on, ends in 0 and at most a line in the log.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::time::Duration;

use serde_json::json;

use super::{audit, surroundings};
use crate::base::{limits, text};
use crate::cli::{Context, Exit, Ui};
use crate::journal::unreadable_page;
use crate::system::input;
use crate::tracker::live::hook::{Call, Occasion, Payload};
use crate::tracker::live::{Logged, OpenTracker, Paths};
use crate::{Error, ErrorKind, Result, inbox};

/// An agent is kept waiting meanwhile.
const LOCK_WAIT: Duration = Duration::from_millis(250);
/// Claude Code shows a model only a preview of what is longer.
const CONTEXT_CHARS: usize = 9000;

#[derive(Default)]
struct Words<'a> {
    event: Option<&'a str>,
    harness: Option<&'a str>,
    file: Option<&'a str>,
    has_extra: bool,
}

pub fn run(words: &[OsString]) -> Exit {
    std::panic::set_hook(Box::new(|_| std::process::exit(0)));
    let (ui, words) = (Ui::new(), Words::read(words));
    let Ok(paths) = surroundings::paths(words.file.map(AsRef::as_ref)) else { return Exit::DONE };
    if let Err(error) = take(&ui, &paths, &words) {
        let action = if error.kind() == ErrorKind::Refused { "hook-refused" } else { "hook-error" };
        let event = words.occasion().map(|(_, name, _)| name);
        // The kind alone: a message could quote the payload.
        let error = Some(format!("{:?}", error.kind()));
        Logged { action, event, error: error.as_deref(), ..Logged::default() }.write(&paths);
    }
    ui.flush();
    Exit::DONE
}

fn take(ui: &Ui, paths: &Paths, words: &Words<'_>) -> Result<()> {
    let (occasion, _, claude_event) =
        words.occasion().ok_or_else(|| Error::refused("bad arguments"))?;
    let mut payload = read_payload()?;
    payload.harness = words.harness.map(String::from).or(payload.harness);
    let session = match payload.session_id.as_deref().filter(|id| !id.is_empty()) {
        Some(id) => id.parse()?,
        None => surroundings::session().ok_or_else(|| Error::refused("no session"))?,
    };
    let claude_event =
        claude_event.filter(|_| matches!(words.harness, Some("claude-code" | "codex")));
    let call = Call { paths, occasion, session, payload };
    let mut told = call.beat()?;
    if occasion == Occasion::SessionStart {
        brief_on_panic(&call, claude_event);
        let mut cx = Context::from_environment(ui);
        cx.iter_mut().for_each(|cx| cx.journal.store.lock_wait = LOCK_WAIT);
        let journal = cx.as_ref().map(|cx| &cx.journal).map_err(Error::clone);
        let flights = journal.clone().and_then(inbox::waiting_flights).unwrap_or_default();
        let mut tracker =
            journal.map(|it| OpenTracker::new(&it.store, paths.clone(), it.actor.clone()));
        tracker.iter_mut().for_each(|tracker| call.catch_up(tracker, audit::stale_after(None)));
        told = call.brief(tracker, &flights)?;
    }
    tell(ui, told, claude_event);
    Ok(())
}

/// redb panics on some damaged pages, and the file can still brief the session.
fn brief_on_panic(call: &Call<'_>, claude_event: Option<&'static str>) {
    let (paths, occasion) = (call.paths.clone(), call.occasion);
    let (session, payload) = (call.session.clone(), call.payload.clone());
    std::panic::set_hook(Box::new(move |_| {
        let call =
            Call { paths: &paths, occasion, session: session.clone(), payload: payload.clone() };
        let ui = Ui::new();
        tell(&ui, call.brief(Err(unreadable_page()), &[]).unwrap_or_default(), claude_event);
        ui.flush();
        std::process::exit(0);
    }));
}

fn tell(ui: &Ui, told: Option<String>, claude_event: Option<&str>) {
    match (told, claude_event) {
        (Some(told), Some(event)) => ui.json(&json!({"hookSpecificOutput":
            {"hookEventName": event, "additionalContext": text::first(&told, CONTEXT_CHARS)}})),
        (Some(told), None) => ui.say(told),
        (None, _) => {}
    }
}

fn read_payload() -> Result<Payload> {
    if std::io::stdin().is_terminal() {
        return Ok(Payload::default());
    }
    Payload::read(&input::read_argument("-", limits::DOCUMENT_BYTES)?)
}

impl<'a> Words<'a> {
    fn read(words: &'a [OsString]) -> Self {
        let (mut read, mut words) =
            (Self::default(), words.iter().map(|word| word.to_str().unwrap_or("?")));
        while let Some(word) = words.next() {
            let (flag, value) =
                word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            let (slot, value) = match flag {
                "--harness" => (&mut read.harness, value.or_else(|| words.next())),
                "--file" => (&mut read.file, value.or_else(|| words.next())),
                _ => (&mut read.event, Some(word)),
            };
            read.has_extra |= std::mem::replace(slot, value).is_some() || value.is_none();
        }
        read
    }

    fn occasion(&self) -> Option<(Occasion, &'static str, Option<&'static str>)> {
        Occasion::ALL.into_iter().find(|(_, name, _)| self.event == Some(name) && !self.has_extra)
    }
}
