//! One entry. Its text is the truth, so that nothing a person typed is ever normalised away.

use std::fmt;

use serde::Serialize;

use super::session::SessionId;
use super::tag::{self, Tag};
use crate::base::text;
use crate::base::time::Day;

/// A view of an entry's text, whose first line is its head.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a>(pub &'a str);

/// A date is `None` if it is missing or impossible.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Active,
    Paused(Option<Day>),
    Done(Option<Day>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Progress {
    pub done: usize,
    pub open: usize,
    pub blocked: usize,
    pub total: usize,
}

/// What `--json` says of an entry.
#[derive(Serialize)]
pub struct Facts<'a> {
    pub id: Option<&'a str>,
    pub session: Option<SessionId>,
    pub date: &'a str,
    pub label: String,
    pub state: &'static str,
    pub waiting_on: Option<&'a str>,
    pub progress: Progress,
    pub text: &'a str,
}

pub fn opens_entry(line: &str) -> bool {
    line.strip_prefix("**").is_some_and(|rest| date_at(rest.trim_start_matches(' ')).is_some())
}

/// The `20YY-MM-DD` that starts `text`, whether or not there is such a day.
fn date_at(text: &str) -> Option<&str> {
    let fits = |(byte, shape): (u8, u8)| byte == shape || shape == b'n' && byte.is_ascii_digit();
    text.get(..10).filter(|date| date.bytes().zip(*b"20nn-nn-nn").all(fits))
}

/// The first day that `text` names.
pub fn first_day(text: &str) -> Option<Day> {
    text.match_indices("20").find_map(|(at, _)| date_at(&text[at..])?.parse().ok())
}

impl<'a> Entry<'a> {
    pub fn head(self) -> &'a str {
        self.0.split('\n').next().unwrap_or_default()
    }

    /// The lines after the head.
    pub fn body(self) -> &'a str {
        self.0.split_once('\n').map_or("", |(_, body)| body)
    }

    pub fn label(self) -> String {
        text::one_line(&self.head().replace("**", ""))
    }

    /// The head's date as it is written.
    pub fn date(self) -> &'a str {
        date_at(self.0.trim_start_matches(['*', ' '])).unwrap_or_default()
    }

    pub fn day(self) -> Option<Day> {
        self.date().parse().ok()
    }

    /// The head's date and its time of day, if it has one. These sort as the moments do.
    pub fn stamp(self) -> &'a str {
        let head = self.head().trim_start_matches(['*', ' ']);
        let is_time = |time: &str| {
            time.as_bytes()[3] == b':' && time[1..].bytes().all(|b| b == b':' || b.is_ascii_digit())
        };
        let has_time = head.get(10..16).is_some_and(|time| time.is_ascii() && is_time(time));
        if has_time { &head[..16] } else { self.date() }
    }

    /// The head up to the end of its bold part.
    fn bold(self) -> &'a str {
        let head = self.head();
        head.match_indices("**").nth(1).map_or(head, |(end, _)| &head[..end])
    }

    /// The tag in the bold part or straight after it. One further on is the body's own text.
    pub fn tag(self) -> Tag<'a> {
        let (head, bold) = (self.head(), self.bold().len());
        let is_in_head = |tag: &Tag<'_>| {
            head.get(bold..tag.span.start).is_none_or(|gap| gap.trim_matches(['*', ' ']).is_empty())
        };
        Tag::find(head).filter(is_in_head).unwrap_or_default()
    }

    pub fn id(self) -> Option<&'a str> {
        self.tag().id
    }

    pub fn owner(self) -> Option<SessionId> {
        self.tag().owner
    }

    /// `#id`, or the start of its label.
    pub fn name(self) -> String {
        self.id()
            .map_or_else(|| format!("{:?}", text::first(&self.label(), 60)), |id| format!("#{id}"))
    }

    /// The bold text without its tag, which is what an entry with no id is known by.
    pub fn title(self) -> String {
        let (bold, span) = (self.bold(), self.tag().span);
        let untagged = match bold.get(span.end..) {
            Some(after) => format!("{} {after}", &bold[..span.start]),
            None => bold.to_owned(),
        };
        text::one_line(untagged.trim_start_matches([' ', '*']))
    }

    /// What the entry is about: its bold text after the date and the tag.
    pub fn headline(self) -> String {
        let after_stamp = |text: &str| {
            let rest = text.strip_prefix(self.stamp()).unwrap_or(text);
            rest.trim_start_matches([' ', '—', '–', '-', ':']).to_owned()
        };
        let inner = &self.head()[self.bold().len()..self.headline_end()];
        let space = if self.bold().ends_with(' ') { " " } else { "" };
        Some(after_stamp(&text::one_line(&format!("{}{space}{inner}", self.title()))))
            .filter(|headline| !headline.is_empty())
            .unwrap_or_else(|| after_stamp(&self.label()))
    }

    /// Where the head's bold part ends, past any bold words inside it.
    fn headline_end(self) -> usize {
        let (head, mut depth) = (self.head(), 1);
        let mut marks = head.match_indices("**").map(|(at, _)| at).skip(1);
        let end = marks.find(|at| {
            let opens = head[..*at].ends_with([' ', '('])
                && head[at + 2..].starts_with(|c: char| !c.is_whitespace());
            depth += if opens { 1 } else { -1 };
            depth == 0
        });
        end.unwrap_or(self.bold().len())
    }

    /// All that follows the headline.
    pub fn after_headline(self) -> &'a str {
        let rest = &self.0[self.headline_end()..];
        rest.strip_prefix("**").unwrap_or(rest)
    }

    /// What a command can be given to find it, however like another it is: its id, or else a digest of its words.
    pub fn query(self) -> String {
        let words = || format!("{} {} {}", self.title(), self.headline(), self.body());
        self.id().map_or_else(
            || crate::Digest::of(words().as_bytes()).to_string()[..8].into(),
            String::from,
        )
    }

    pub fn state(self) -> State {
        self.markers().filter_map(state_in).last().unwrap_or(State::Active)
    }

    pub fn is_open(self) -> bool {
        !matches!(self.state(), State::Done(_))
    }

    pub fn waiting_on(self) -> Option<&'a str> {
        self.markers().filter_map(waiting_in).last().filter(|text| !text.is_empty())
    }

    pub fn progress(self) -> Progress {
        let mut progress = Progress::default();
        for line in self.markers() {
            let item = line.trim_start().strip_prefix(['-', '*']).map(str::trim_start);
            match item.and_then(|item| item.get(..3)) {
                Some("[ ]") => progress.open += 1,
                Some("[x]" | "[X]") => progress.done += 1,
                Some("[~]") => progress.blocked += 1,
                _ => continue,
            }
            progress.total += 1;
        }
        progress
    }

    pub fn facts(self) -> Facts<'a> {
        Facts {
            id: self.id(),
            session: self.owner(),
            date: self.date(),
            label: self.label(),
            state: self.state().name(),
            waiting_on: self.waiting_on(),
            progress: self.progress(),
            text: self.0,
        }
    }

    /// The text with this status line in place of any others.
    pub fn with_state(self, state: State) -> String {
        let line = match state {
            State::Done(Some(day)) => Some(format!("status: done {day}")),
            State::Paused(Some(day)) => Some(format!("status: paused (stale since {day})")),
            State::Done(None) | State::Paused(None) => Some(format!("status: {}", state.name())),
            State::Active => None,
        };
        self.rewritten(|line| state_in(line).is_some(), line.as_deref())
    }

    pub fn with_waiting(self, on: Option<&str>) -> String {
        let line = on.map(|on| format!("waiting on: {on}"));
        self.rewritten(|line| waiting_in(line).is_some(), line.as_deref())
    }

    pub fn with_line(self, line: &str) -> String {
        self.rewritten(|_| false, Some(line))
    }

    pub fn with_owner(self, owner: &SessionId) -> String {
        let Tag { id, span, .. } = self.tag();
        let tag = tag::spell(Some(owner), id);
        if !span.is_empty() {
            return [&self.0[..span.start], &tag, &self.0[span.end..]].concat();
        }
        self.0.replacen(self.stamp(), &format!("{} {tag}", self.stamp()), 1)
    }

    /// The text without the markers that `is_dropped` picks, and with `added` as its last line.
    pub fn rewritten(self, is_dropped: impl Fn(&str) -> bool, added: Option<&str>) -> String {
        let mut fence = Fence::default();
        let mut text = self.head().to_owned();
        for line in self.body().lines().filter(|line| fence.holds(line) || !is_dropped(line)) {
            text.extend(["\n", line]);
        }
        text.truncate(super::document::without_blank_end(&text).len());
        // A fence that was left open would swallow the new line.
        for line in added.into_iter().flat_map(|added| fence.0.into_iter().chain([added])) {
            text.extend(["\n", line]);
        }
        text
    }

    /// The lines in which a marker counts.
    pub fn markers(self) -> impl Iterator<Item = &'a str> {
        let mut fence = Fence::default();
        self.body().lines().filter(move |line| !fence.holds(line))
    }
}

/// The run of backticks or tildes that opened the code block, while one is open.
#[derive(Default)]
struct Fence<'a>(Option<&'a str>);

impl<'a> Fence<'a> {
    /// Takes in the next line, and says whether it belongs to a code block.
    fn holds(&mut self, line: &'a str) -> bool {
        let line = line.trim();
        let mark = if line.starts_with('~') { '~' } else { '`' };
        let rest = line.trim_start_matches(mark);
        let run = &line[..line.len() - rest.len()];
        match self.0 {
            Some(opening) if run.starts_with(opening) && rest.is_empty() => self.0 = None,
            Some(_) => {}
            None if run.len() >= 3 && !rest.contains(mark) => self.0 = Some(run),
            None => return false,
        }
        true
    }
}

fn after<'a>(line: &'a str, word: &str) -> Option<&'a str> {
    let (start, rest) = line.trim_start().split_at_checked(word.len())?;
    start.eq_ignore_ascii_case(word).then_some(rest)
}

fn state_in(line: &str) -> Option<State> {
    let value = after(line, "status:")?;
    let is = |word| after(value, word).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
    if is("done") {
        Some(State::Done(first_day(value)))
    } else if is("paused") {
        Some(State::Paused(first_day(value)))
    } else {
        is("active").then_some(State::Active)
    }
}

fn waiting_in(line: &str) -> Option<&str> {
    after(line, "waiting on:").map(str::trim)
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Paused(_) => "paused",
            Self::Done(_) => "done",
        }
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.done, self.total)?;
        if self.blocked > 0 { write!(f, " ({} blocked)", self.blocked) } else { Ok(()) }
    }
}
