//! What a person can do about an entry, and which of that its state allows now.

use super::entry::Entry;
use super::session::SessionId;
use crate::Result;
use crate::base::action::Shape::{Line, Subject};
use crate::base::action::{Field, Form, Offer, Verb, unknown};

#[derive(Clone, Debug)]
pub enum Action {
    Done,
    Reopen,
    StopWaiting,
    Take(SessionId),
}

const ENTRY: Field = Field::needed("entry", Subject, "Its id, or words from its head");

#[rustfmt::skip]
const VERBS: [Verb; 4] = [
    Verb { name: "done", command: ("inflight done", ""), labels: ["Close"; 2], effect: "", fields: &[ENTRY] },
    Verb { name: "reopen", command: ("inflight done", "--reopen"), labels: ["Reopen"; 2], effect: "", fields: &[ENTRY] },
    Verb { name: "clear", command: ("inflight wait", "--clear"), labels: ["It waits no longer"; 2], effect: "", fields: &[ENTRY] },
    Verb {
        name: "take", command: ("inflight take", ""), labels: ["Take", "Take it"],
        effect: "The entry becomes this session's. That is refused while its owner is active.",
        fields: &[ENTRY, Field::needed("session", Line, "Session")],
    },
];

impl Action {
    pub fn read(verb: &str, form: &Form) -> Result<Self> {
        Ok(match verb {
            "done" => Self::Done,
            "reopen" => Self::Reopen,
            "clear" => Self::StopWaiting,
            "take" => Self::Take(
                form.need("session")?.parse().map_err(|it: crate::Error| it.at_field("session"))?,
            ),
            _ => return Err(unknown(verb)),
        })
    }
}

impl Entry<'_> {
    pub fn offers(&self) -> Vec<Offer> {
        let [done, reopen, clear, take] = &VERBS;
        let verbs: &[&Verb] = match (self.is_open(), self.waiting_on()) {
            (true, Some(_)) => &[done, clear, take],
            (true, None) => &[done, take],
            (false, _) => &[reopen],
        };
        verbs.iter().map(|verb| verb.offer(Some(&self.query()), "")).collect()
    }
}
