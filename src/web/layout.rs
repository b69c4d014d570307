//! The frame around every page, and the pieces that pages share. maud escapes all text.

use std::fmt::Display;

use maud::{DOCTYPE, Markup, html};

use super::message::Reply;
use super::routes::Visit;
use crate::base::text;
use crate::{Error, ErrorKind, Timestamp};

const SECTIONS: [(&str, &str); 6] = [
    ("", "Inbox"),
    ("flights", "Flights"),
    ("episodes", "Episodes"),
    ("missions", "Missions"),
    ("tracker", "Tracker"),
    ("log", "Log"),
];

/// How something stands. Each has a sign of its own, so that colour is never all there is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Bad,
    Asking,
    Busy,
    Quiet,
    Gone,
}

impl Tone {
    pub fn class(self) -> &'static str {
        ["good", "bad", "asking", "busy", "quiet", "gone"][self as usize]
    }

    pub fn sign(self) -> &'static str {
        ["✓", "✕", "◆", "▸", "○", "⊘"][self as usize]
    }
}

impl Visit<'_> {
    pub fn page(&self, section: &str, title: &str, content: Markup) -> Reply {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) " · contrail" }
                    link rel="icon" href="data:,";
                    link rel="stylesheet" href=(self.link(&["assets", "app.css"], &[]));
                    script defer src=(self.link(&["assets", "app.js"], &[])) {}
                }
                body data-head=(self.link(&["head"], &[])) data-token=(self.token.as_str()) {
                    a.skip href="#main" { "Skip to the content" }
                    header.top {
                        a.brand href=(self.link(&[], &[])) { "contrail" }
                        nav aria-label="Sections" {
                            @for ((path, name), key) in SECTIONS.into_iter().zip(1..) {
                                a href=(self.link(&[path], &[])) accesskey=(key) aria-current=[(path == section).then_some("page")] { (name) }
                            }
                        }
                    }
                    p #offline.problem role="alert" hidden {}
                    main #main { (content) }
                    (self.toast())
                }
            }
        };
        Reply::of("text/html; charset=utf-8", page.into_string())
    }

    /// For a form that is sent by GET, which drops its address's own query.
    pub fn token_field(&self) -> Markup {
        html! { input type="hidden" name="token" value=(self.token.as_str()); }
    }
}

pub fn badge(tone: Tone, word: impl Display) -> Markup {
    html! { span class={ "badge " (tone.class()) } { span aria-hidden="true" { (tone.sign()) " " } (word) } }
}

pub fn ago(at: Timestamp) -> Markup {
    let age = Timestamp::now().since(at);
    html! { time datetime=(at) title=(at) { @if age.0 < 60_000 { "just now" } @else { (age) " ago" } } }
}

/// Users' text, with its line breaks kept and its control characters spelled out.
pub fn verbatim(text: &str) -> Markup {
    html! { pre tabindex="0" { (text::printable(&text::unix_lines(text))) } }
}

/// A program's output, without its colour codes.
pub fn plain(output: &str) -> String {
    text::printable(&anstream::adapter::strip_str(&text::unix_lines(output)).to_string())
        .into_owned()
}

/// The first few of `items`, and the rest folded away.
pub fn some_of(id: &str, class: &str, items: &[Markup], shown: usize) -> Markup {
    let (first, rest) = items.split_at(items.len().min(shown));
    html! {
        @if !first.is_empty() { ul id=(id) class=(class) { @for item in first { (item) } } }
        @if !rest.is_empty() {
            details id={ (id) "-rest" } { summary { (rest.len()) " more" } ul class=(class) { @for item in rest { (item) } } }
        }
    }
}

pub fn command(command: &str) -> Markup {
    html! { code.command { (command) } }
}

/// A list of labelled values, without those that are missing.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Markup {
    html! { dl.facts { @for (label, value) in facts { @if let Some(value) = value { dt { (label) } dd { (value) } } } } }
}

pub fn empty(title: &str, how: &str) -> Markup {
    html! { div.empty { h2 { (title) } p { "To start: " (command(how)) } } }
}

pub fn problem(error: &Error) -> Markup {
    // A flag means nothing on a page, unless it is in a whole command to copy.
    let hints = error
        .hints()
        .iter()
        .filter(|hint| !hint.split('`').step_by(2).any(|words| words.contains(" --")));
    html! { div.problem role="alert" data-field=[error.field()] { strong { (error) } @for hint in hints { p { (hint) } } } }
}

pub fn status_of(error: &Error) -> u16 {
    match error.kind() {
        ErrorKind::NotFound => 404,
        ErrorKind::Busy | ErrorKind::Conflict => 409,
        ErrorKind::Input | ErrorKind::Refused | ErrorKind::Credential => 422,
        ErrorKind::Failed | ErrorKind::Damaged => 500,
    }
}
