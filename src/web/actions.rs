//! What the buttons share: their forms, running their commands, and saying what came of them.
//!
//! A button runs the very command that a person would type, so the two cannot differ in any rule. Its
//! form says what was on the screen, and does nothing once that has changed, so it is safe to send twice.

use std::collections::BTreeSet;
use std::process::{Command, Output};
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::time::Duration;

use maud::{Markup, html};

use super::message::Reply;
use super::routes::Visit;
use crate::base::error::IoContext;
use crate::base::text;
use crate::system::process;
use crate::{Digest, Error, Result};

/// A command may run a project's whole check.
const COMMAND_LIMIT: Duration = Duration::from_secs(24 * 3600);

/// What an action came to. An address names one of these, so no link can put its own words on a page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Done,
    Started,
    Already,
    FailedAgain,
    Dismissed,
}

const OUTCOMES: [(Outcome, &str, &str); 5] = [
    (Outcome::Done, "done", "Done."),
    (Outcome::Started, "started", "It has started, and this page follows it."),
    (
        Outcome::Already,
        "already",
        "That had been dealt with already, so nothing more was recorded.",
    ),
    (Outcome::FailedAgain, "failed", "It was checked, and has failed again."),
    (Outcome::Dismissed, "dismissed", "Dismissed."),
];

/// A button, with what it sends.
pub struct Button<'a> {
    pub label: &'a str,
    pub path: &'a [&'a str],
    /// What it is about, and how that stood.
    pub about: &'a [(&'a str, &'a str)],
}

impl Button<'_> {
    /// It acts at once.
    pub fn plain(&self, visit: &Visit<'_>) -> Markup {
        self.with_fields(visit, html! {})
    }

    pub fn with_fields(&self, visit: &Visit<'_>, fields: Markup) -> Markup {
        html! {
            form.action id={ "form-" (self.id()) } method="post" action=(visit.link(self.path, &[])) {
                @for (name, value) in self.about { input type="hidden" name=(name) value=(value); }
                (fields)
                button id={ "send-" (self.id()) } { (self.label) }
                div.outcome data-keep {}
            }
        }
    }

    /// It first unfolds, to say what it will do and to ask for `fields`.
    pub fn asking(&self, visit: &Visit<'_>, opener: &str, effect: &str, fields: Markup) -> Markup {
        html! {
            details.ask id={ "ask-" (self.id()) } {
                summary.button { (opener) "…" }
                (self.with_fields(visit, html! { p { (effect) } (fields) }))
            }
        }
    }

    fn id(&self) -> String {
        anchor(&format!("{:?}", (self.path, self.about, self.label)))
    }
}

/// An element's id, for a name that may hold anything.
pub fn anchor(name: &str) -> String {
    Digest::of(name.as_bytes()).to_string()[..12].into()
}

pub fn text_box(label: &str, name: &str, required: bool) -> Markup {
    html! { label { (label) textarea name=(name) rows="2" required[required] {} } }
}

pub fn line_box(label: &str, name: &str, value: Option<&str>, required: bool) -> Markup {
    html! { label { (label) input name=(name) value=[value] required[required]; } }
}

/// While this is held, no other request acts on the same thing.
pub struct Turn(String);

static ACTING: (Mutex<BTreeSet<String>>, Condvar) = (Mutex::new(BTreeSet::new()), Condvar::new());

impl Turn {
    pub fn at(subject: &[&str]) -> Self {
        let (name, acting) =
            (format!("{subject:?}"), ACTING.0.lock().unwrap_or_else(PoisonError::into_inner));
        drop(ACTING.1.wait_while(acting, |acting| !acting.insert(name.clone())));
        Self(name)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        ACTING.0.lock().unwrap_or_else(PoisonError::into_inner).remove(&self.0);
        ACTING.1.notify_all();
    }
}

impl Visit<'_> {
    /// `contrail WORDS --FIELD=VALUE… -- NAMES`, with each of the form's `fields` that is not blank.
    pub fn command(&self, words: &[&str], fields: &[&str], names: &[&str]) -> Result<Command> {
        let mut command = Command::new(process::this_program()?);
        command.args(words).env("CONTRAIL_HOME", self.journal.store.home());
        for (name, value) in fields.iter().map(|name| (name, self.request.field(name))) {
            command.args(
                (!value.trim().is_empty()).then(|| format!("--{name}={}", text::unix_lines(value))),
            );
        }
        command.arg("--").args(names);
        Ok(command)
    }

    /// Sends the browser to a page, which says what came of the action.
    pub fn after(&self, outcome: Outcome, path: &[&str], query: &[(&str, &str)]) -> Reply {
        let did =
            OUTCOMES.iter().filter(|(it, ..)| *it == outcome).map(|(_, word, _)| ("did", *word));
        Reply::see(self.link(path, &Vec::from_iter(query.iter().copied().chain(did))))
    }

    pub(super) fn toast(&self) -> Markup {
        let did = OUTCOMES.iter().find(|(_, word, _)| self.request.query("did") == Some(word));
        html! {
            div #toast role="status" data-did=[did.map(|(_, word, _)| word)] {
                @if let Some((outcome, _, sentence)) = did {
                    p { (sentence) }
                    @if let (Outcome::Dismissed, Some(item)) = (outcome, self.request.query("item")) {
                        (Button { label: "Undo", path: &["inbox", item, "restore"], about: &[] }.plain(self))
                    }
                }
            }
        }
    }
}

/// Runs a command to its end. It has failed if it says so, and otherwise its exit code tells how things stand.
pub fn run(mut command: Command) -> Result<Output> {
    let output =
        process::run(&mut command, b"", COMMAND_LIMIT).doing("run", "contrail".as_ref())?;
    let said = String::from_utf8_lossy(&output.stderr);
    let refusal = said.strip_prefix("error: ").or_else(|| Some(said.split_once("\nerror: ")?.1));
    match (output.status.code(), refusal) {
        (Some(0), _) | (Some(10..=14), None) => Ok(output),
        (_, refusal) => {
            let mut parts = refusal.unwrap_or(&said).split("\nhint: ").map(str::trim);
            let cause = parts.next().filter(|cause| !cause.is_empty());
            let cause = cause
                .map_or_else(|| format!("the command ended with {}", output.status), String::from);
            Err(parts.fold(Error::refused(cause), Error::hint))
        }
    }
}

/// Starts a command that may take hours, and waits only long enough to hear a refusal.
pub fn start(command: Command) -> Result<Outcome> {
    let (tell, told) = mpsc::channel();
    std::thread::spawn(move || tell.send(run(command)));
    told.recv_timeout(Duration::from_secs(3))
        .map_or(Ok(Outcome::Started), |ran| ran.map(|_| Outcome::Done))
}
