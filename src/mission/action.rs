//! What a person can do about a mission, and which of that its state allows now.

use super::record::{Record, Stage};
use crate::Result;
use crate::base::action::Shape::{Line, Text};
use crate::base::action::{Field, Form, Offer, Verb, unknown};

#[derive(Clone, Debug)]
pub enum Action {
    Launch { authorized_by: String },
    Return { summary: String },
}

const LAUNCH: Verb = Verb {
    name: "launch",
    command: ("mission launch", ""),
    labels: ["Launch", "Launch it"],
    effect: "This opens the seat, which carries out the prompt. A mission is launched only once.",
    fields: &[Field::needed("authorized-by", Line, "On the word of")],
};
const RETURN: Verb = Verb {
    name: "return",
    command: ("mission observe", "--kind return"),
    labels: ["File its return", "File it"],
    effect: "This records the mission as returned, which cannot be undone.",
    fields: &[Field::needed("summary", Text, "What came of it")],
};

impl Action {
    pub fn read(verb: &str, form: &Form) -> Result<Self> {
        match verb {
            "launch" => Ok(Self::Launch { authorized_by: form.need("authorized-by")? }),
            "return" => Ok(Self::Return { summary: form.need("summary")? }),
            _ => Err(unknown(verb)),
        }
    }
}

impl Record {
    /// What `person` can do about it. A launch stands on the very prompt that was shown.
    pub fn offers(&self, person: &str) -> Vec<Offer> {
        let as_person = |ask: &mut crate::base::action::Ask| ask.values = vec![person.into()];
        match self.state {
            Stage::Prepared => {
                vec![LAUNCH.offer(None, &self.prompt.sha256).with_ask("authorized-by", as_person)]
            }
            Stage::Launched => vec![RETURN.offer(None, "")],
            _ => Vec::new(),
        }
    }
}
