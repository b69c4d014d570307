//! Makes steps of a log's lines. It pairs each call with its result, and joins words that come in pieces.

use std::collections::VecDeque;
use std::time::Duration;

use serde_json::Value;

use super::StoryStep;
use crate::base::credential;
use crate::base::json::last_object;
use crate::worker::agent::DIALECTS;

/// This limit and the next bound what is held back, whatever the log has.
const OPEN_CALLS: usize = 64;
const SPEECH_BYTES: usize = 1 << 20;

pub enum Call {
    Run(String),
    Read(String),
    /// The lines are those added and those removed.
    Edit {
        path: String,
        lines: Option<(u64, u64)>,
    },
    Other(String),
}

pub struct Outcome<'a> {
    pub failed: bool,
    pub exit_code: Option<i64>,
    pub output: &'a str,
}

struct OpenCall {
    id: String,
    call: Call,
    is_announced: bool,
    is_denied: bool,
}

#[derive(Default)]
pub struct Narrator {
    pub(super) steps: Vec<StoryStep>,
    calls: VecDeque<OpenCall>,
    speech: String,
    is_thinking: bool,
    /// Printed lines, while they are inside a private key, which can only be masked whole.
    printed: String,
    /// The end of an agent's own diagnostics, which are shown only if it does not end well.
    aside: String,
    /// Agents tell of one failure in several messages.
    last_failure: String,
}

impl Narrator {
    /// One log may hold several agents and a check, so each line is known by its own shape.
    pub(super) fn read(&mut self, line: &[u8]) {
        let message = line.starts_with(b"{").then(|| serde_json::from_slice(line).ok()).flatten();
        if !message.is_some_and(|it| DIALECTS.iter().any(|narrate| narrate(&it, self))) {
            self.printed += &String::from_utf8_lossy(line);
            if credential::open_key(self.printed.as_bytes()).is_none() {
                self.end_printing();
            }
        }
    }

    /// Gives out all that is held back.
    pub(super) fn finish(&mut self) {
        self.end_printing();
        self.end_speech();
        self.announce();
        if let Some(output) = self.take_aside() {
            self.add(StoryStep::Aside { output });
        }
    }

    pub fn set_aside(&mut self, line: &str) {
        self.aside.extend([line, "\n"]);
        if self.aside.len() > SPEECH_BYTES {
            self.aside.drain(..self.aside.ceil_char_boundary(self.aside.len() - SPEECH_BYTES / 2));
        }
    }

    pub fn take_aside(&mut self) -> Option<String> {
        Some(std::mem::take(&mut self.aside)).filter(|aside| !aside.trim().is_empty())
    }

    fn end_printing(&mut self) {
        let text = std::mem::take(&mut self.printed);
        if !text.is_empty() {
            self.add(StoryStep::Printed { text: text.trim_end().into() });
        }
    }

    pub fn add(&mut self, step: StoryStep) {
        self.end_speech();
        if matches!(step, StoryStep::Began { .. }) {
            self.announce();
            (self.calls, self.last_failure) = Default::default();
        }
        self.steps.push(step);
    }

    /// Adds a whole message. A JSON object at its end is the agent's report.
    pub fn say(&mut self, words: &str) {
        let is_at_end = |end: usize| words[end..].trim().trim_matches('`').is_empty();
        let report = last_object(words).filter(|(place, _)| is_at_end(place.end));
        let prose = report.as_ref().map_or(words, |(place, _)| {
            words[..place.start].trim_end().trim_end_matches("```json").trim_end_matches("```")
        });
        if !prose.trim().is_empty() {
            self.add(StoryStep::Said { text: prose.trim().into() });
        }
        report.iter().for_each(|(_, report)| self.report(report));
    }

    pub fn think(&mut self, words: &str) {
        if !words.trim().is_empty() {
            self.add(StoryStep::Thought { text: words.trim().into() });
        }
    }

    pub fn go_on_saying(&mut self, piece: &str, is_thinking: bool) {
        if is_thinking != self.is_thinking || self.speech.len() > SPEECH_BYTES {
            self.end_speech();
        }
        self.is_thinking = is_thinking;
        self.speech += piece;
    }

    pub fn end_speech(&mut self) {
        match std::mem::take(&mut self.speech) {
            speech if speech.is_empty() => {}
            speech if self.is_thinking => self.think(&speech),
            speech => self.say(&speech),
        }
    }

    pub fn report(&mut self, report: &Value) {
        let fields = report.as_object().into_iter().flatten();
        let fields = fields.filter_map(|(key, value)| match value {
            Value::String(text) => (!text.is_empty()).then(|| format!("{key}: {text}")),
            Value::Array(items) if items.is_empty() => None,
            _ => Some(format!("{key}: {value}")),
        });
        self.add(StoryStep::Reported { text: fields.collect::<Vec<_>>().join("; ") });
    }

    pub fn fail(&mut self, message: &str) {
        if self.last_failure != message {
            self.add(StoryStep::Failed { text: message.into(), output: None });
            self.last_failure = message.into();
        }
    }

    /// Opens a call, or says better what an open one is.
    pub fn begin(&mut self, id: &str, call: Call) {
        self.end_speech();
        if let Some(open) = self.open_call(id) {
            return *open = call;
        }
        if self.calls.len() == OPEN_CALLS {
            self.announce();
            self.calls.pop_front();
        }
        self.calls.push_back(OpenCall {
            id: id.into(),
            call,
            is_announced: false,
            is_denied: false,
        });
    }

    pub fn open_call(&mut self, id: &str) -> Option<&mut Call> {
        self.calls.iter_mut().find(|open| open.id == id).map(|open| &mut open.call)
    }

    /// The call stays open, since the agent goes on to report it as failed.
    pub fn deny(&mut self, id: &str, what: Option<String>) {
        let open = self.calls.iter_mut().find(|open| open.id == id).map(|open| {
            (open.is_announced, open.is_denied) = (true, true);
            open.call.to_string()
        });
        open.or(what).into_iter().for_each(|what| self.add(StoryStep::Denied { what }));
    }

    pub fn end(&mut self, id: &str, Outcome { failed, exit_code, output }: Outcome<'_>) {
        let at = self.calls.iter().position(|open| open.id == id);
        let Some(OpenCall { call, is_denied: false, .. }) = at.and_then(|at| self.calls.remove(at))
        else {
            return;
        };
        let failed = failed || exit_code.is_some_and(|code| code != 0);
        let output = (failed && !output.trim().is_empty()).then(|| output.into());
        self.add(match call {
            Call::Run(command) => StoryStep::Ran { command, exit_code, failed, output },
            call if failed => StoryStep::Failed { text: call.to_string(), output },
            Call::Read(path) => StoryStep::Read { path },
            Call::Edit { path, lines } => {
                let (added, removed) = lines.unzip();
                StoryStep::Edited { path, added, removed }
            }
            Call::Other(tool) => StoryStep::Used { tool },
        });
    }

    /// Tells, once, of each call that has not ended.
    pub(super) fn announce(&mut self) {
        for open in self.calls.iter_mut().filter(|open| !open.is_announced) {
            open.is_announced = true;
            self.steps.push(StoryStep::Running { what: open.call.to_string() });
        }
    }
}

impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Run(what) | Self::Other(what) => f.write_str(what),
            Self::Read(path) => write!(f, "reading {path}"),
            Self::Edit { path, .. } => write!(f, "editing {path}"),
        }
    }
}

/// The text that `value` is, if it is one.
pub fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// How many lines were added, and how many removed.
pub fn changed_lines(old: &str, new: &str) -> (u64, u64) {
    let diff =
        similar::TextDiff::configure().timeout(Duration::from_millis(20)).diff_lines(old, new);
    let changes = diff.ops().iter().filter(|it| it.tag() != similar::DiffTag::Equal);
    changes.fold((0, 0), |(added, removed), change| {
        (added + change.new_range().len() as u64, removed + change.old_range().len() as u64)
    })
}
