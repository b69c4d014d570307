//! What a person can do about an agent's episodes, and which of that its state allows now.

use super::Agent;
use super::event::ObservationId;
use super::progress::Next;
use crate::Result;
use crate::base::action::Shape::{Line, Subject};
use crate::base::action::{Field, Form, Offer, Verb, unknown};

#[derive(Clone, Debug)]
pub enum Action {
    /// Go on with the open episode, in the background.
    Resume,
    Close,
    /// Close the open episode as failed, before its roles have finished.
    GiveUp {
        reason: String,
    },
    Promote {
        observation: ObservationId,
        to: Option<String>,
    },
    Dismiss {
        observation: ObservationId,
        reason: Option<String>,
    },
}

const OBSERVATION: Field = Field::needed("observation", Subject, "The observation, such as o1");

#[rustfmt::skip]
const VERBS: [Verb; 5] = [
    Verb { name: "resume", command: ("episode run", "--resume"), labels: ["Resume"; 2], effect: "", fields: &[] },
    Verb {
        name: "close", command: ("episode close", ""), labels: ["Close", "Close it"],
        effect: "Its outcome is recorded, and cannot be changed.", fields: &[],
    },
    Verb {
        name: "give-up", command: ("episode block", ""), labels: ["Give up", "Close it as failed"],
        effect: "The episode is closed as failed, with this reason. That cannot be changed.",
        fields: &[Field::needed("reason", Line, "What stands in the way")],
    },
    Verb {
        name: "promote", command: ("episode observations promote", ""), labels: ["Promote", "Promote it"],
        effect: "This records, for good, that it has become a note or a skill.",
        fields: &[OBSERVATION, Field::optional("to", Line, "Where it now lives")],
    },
    Verb {
        name: "dismiss", command: ("episode observations dismiss", ""), labels: ["Not worth keeping", "Drop it"],
        effect: "This dismisses the observation for good.",
        fields: &[OBSERVATION, Field::optional("reason", Line, "Why not")],
    },
];

impl Action {
    pub fn read(verb: &str, form: &Form) -> Result<Self> {
        let observation = || form.need("observation").map(ObservationId::from);
        Ok(match verb {
            "resume" => Self::Resume,
            "close" => Self::Close,
            "give-up" => Self::GiveUp { reason: form.need("reason")? },
            "promote" => Self::Promote { observation: observation()?, to: form.get("to") },
            "dismiss" => Self::Dismiss { observation: observation()?, reason: form.get("reason") },
            _ => return Err(unknown(verb)),
        })
    }
}

impl Agent {
    /// What can be done about the open episode. `has_driver` is whether a heartbeat is running it.
    pub fn offers(&self, has_driver: bool) -> Vec<Offer> {
        let [resume, close, give_up, ..] = &VERBS;
        let verbs: &[&Verb] = match self.open().filter(|_| !has_driver) {
            None => &[],
            Some(open) if matches!(open.next(), Next::Close(_)) => &[close],
            Some(open) if open.begun.crew.is_some() => &[resume, give_up],
            Some(_) => &[give_up],
        };
        verbs.iter().map(|verb| verb.offer(None, self.version)).collect()
    }

    /// What can be done about an observation.
    pub fn offers_at(&self, observation: &str) -> Vec<Offer> {
        let is_open = self.observations.iter().any(|it| it.id == observation);
        VERBS[3..]
            .iter()
            .filter(|_| is_open)
            .map(|verb| verb.offer(Some(observation), ""))
            .collect()
    }
}
