//! What a person can do to a flight, and which of that its state allows now.
//!
//! An action that is one event is offered exactly when that event would be admitted.

use std::path::PathBuf;

pub use self::verbs::*;
use super::event::{Answer, Decision, FailureKind, FlightEvent, Pause, PullEnding, Retry, Shown};
use super::explain::Liveness;
use super::graph::{Id, Ix};
use super::state::phase::Phase;
use super::state::settings::Settings;
use super::{Flight, Status};
use crate::Result;
use crate::base::action::Shape::{Line, Number, Subject, Subjects, Switch, Text};
use crate::base::action::{Field, Form, Offer, Verb, unknown};
use crate::worker::{Usd, Worker};

#[derive(Clone, Debug)]
pub enum Action {
    Answer(Vec<Answer>),
    /// With no nodes, every failed leg.
    Retry {
        nodes: Vec<Id>,
        note: Option<String>,
        from_kept: bool,
    },
    Accept {
        node: Id,
    },
    /// With no node, one more leg.
    Revise {
        node: Option<Id>,
        note: String,
    },
    Drop {
        nodes: Vec<Id>,
        rework: bool,
    },
    Propose {
        follow: bool,
    },
    Unfollow,
    Reroute {
        node: Id,
        to: Id,
    },
    Amend {
        graph: PathBuf,
    },
    Sync {
        from: Option<String>,
    },
    /// Fly on in the background.
    Resume(Changes),
    Pause,
    Stop,
    Restart,
    Abandon {
        reason: Option<String>,
    },
}

/// The settings that a resume may change.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    worker: Option<Worker>,
    budget_usd: Option<Usd>,
    budget_tokens: Option<u64>,
    max_usd: Option<Usd>,
    max_tokens: Option<u64>,
    max_waves: Option<u32>,
}

const NODE: Field = Field::needed("node", Subject, "The node's id");

#[rustfmt::skip]
mod verbs {
    use super::*;

    pub const ANSWER: Verb = Verb {
        name: "answer", command: ("flight answer", ""), labels: ["Decide", "Record the answer"],
        effect: "The parked gate is decided. All four statements have to be the person's own.",
        fields: &[
            NODE,
            Field::needed("pick", Line, "The label of the chosen option"),
            Field::needed("predicted", Text, "What was expected"),
            Field::needed("observed", Text, "What was found"),
            Field::needed("gap", Text, "How the two differ"),
        ],
    };
    pub const RETRY: Verb = Verb {
        name: "retry", command: ("flight retry", ""), labels: ["Retry", "Retry"],
        effect: "The leg gets a new attempt. A note answers the question that it asked, if it asked one.",
        fields: &[
            Field::needed("nodes", Subjects, "The legs' ids"),
            Field::optional("note", Text, "What its worker should know"),
            Field::optional("continue", Switch, "Start from the work that was kept"),
        ],
    };
    pub const ACCEPT: Verb = Verb {
        name: "accept", command: ("flight accept", ""), labels: ["Accept", "Check and land it"],
        effect: "A failed leg's kept work is checked as it is, and lands if the checks pass. A leg that landed with a doubt stands.",
        fields: &[NODE],
    };
    pub const REVISE: Verb = Verb {
        name: "revise", command: ("flight revise", ""), labels: ["Ask for changes", "Revise"],
        effect: "A leg that has landed gets a new attempt, which lands a further commit. Any other is told the note. With no leg, one more does it on top of the whole flight.",
        fields: &[Field::optional("node", Subject, "The leg's id"), Field::needed("note", Text, "What should change")],
    };
    pub const DROP: Verb = Verb {
        name: "drop", command: ("flight drop", ""), labels: ["Drop", "Take it out"],
        effect: "What the leg has landed is reverted, if the check passes without it. One that has not landed is stopped, and its work is kept. What waits for it goes too.",
        fields: &[
            Field::needed("nodes", Subjects, "The legs' ids"),
            Field::optional("rework", Switch, "If later legs have built on it, have the worker take it out and keep those"),
        ],
    };
    pub const PROPOSE: Verb = Verb {
        name: "pr", command: ("flight pr", ""), labels: ["Open a pull request", "Push and open it"],
        effect: "The flight's branch is pushed, and its pull request on GitHub is opened or brought up to date.",
        fields: &[Field::optional("follow", Switch, "Follow it: work in its reviews, failed checks and conflicts until it is merged")],
    };
    pub const UNFOLLOW: Verb = Verb {
        name: "unfollow", command: ("flight pr", "--unfollow"), labels: ["Stop following", "Stop following"],
        effect: "The pull request is left as it is. A leg that is under way goes on.",
        fields: &[],
    };
    pub const REROUTE: Verb = Verb {
        name: "reroute", command: ("flight reroute", ""), labels: ["Reroute", "Reroute"],
        effect: "A pruned sibling takes the node's place for good.",
        fields: &[NODE, Field::needed("to", Line, "Sibling")],
    };
    pub const AMEND: Verb = Verb {
        name: "amend", command: ("flight amend", ""), labels: ["Amend", "Amend"],
        effect: "The part of the graph that has yet to fly is replaced.",
        fields: &[Field::needed("dag", Subject, "The changed graph's file")],
    };
    pub const SYNC: Verb = Verb {
        name: "sync", command: ("flight sync", ""), labels: ["Sync", "Merge it"],
        effect: "The branch that the flight began on, or another, is merged into the flight's if the check passes.",
        fields: &[Field::optional("from", Line, "Branch")],
    };
    pub const RESUME: Verb = Verb {
        name: "resume", command: ("flight resume", ""), labels: ["Resume", "Resume"], effect: "",
        fields: &[
            Field::optional("worker", Line, "The agent for nodes with no `run`"),
            Field::optional("budget-usd", Number, "Budget in dollars, at which nothing new starts"),
            Field::optional("budget-tokens", Number, "Budget in tokens"),
            Field::optional("max-usd", Number, "Cap in dollars, at which running legs are stopped"),
            Field::optional("max-tokens", Number, "Cap in tokens"),
            Field::optional("max-waves", Number, "Waves"),
        ],
    };
    pub const PAUSE: Verb = Verb {
        name: "pause", command: ("flight pause", ""), labels: ["Pause", "Pause"], effect: "", fields: &[],
    };
    pub const STOP: Verb = Verb {
        name: "stop", command: ("flight pause", "--now"), labels: ["Stop now", "Stop them"],
        effect: "The running legs are stopped. Their work is kept on branches, and they begin again at a resume.",
        fields: &[],
    };
    pub const RESTART: Verb = Verb {
        name: "restart", command: ("flight pause", "--now"), labels: ["Restart", "Stop and resume"],
        effect: "Every running leg is stopped with its work kept, and begins a new attempt.",
        fields: &[],
    };
    pub const ABANDON: Verb = Verb {
        name: "abandon", command: ("flight abandon", ""), labels: ["Abandon", "End the flight"],
        effect: "The flight ends, and its legs are stopped. This cannot be undone.",
        fields: &[Field::optional("reason", Line, "Why")],
    };
}

pub const VERBS: &[&Verb] = &[
    &ANSWER, &RETRY, &ACCEPT, &REVISE, &REROUTE, &AMEND, &SYNC, &RESUME, &PAUSE, &STOP, &RESTART,
    &ABANDON, &DROP, &PROPOSE, &UNFOLLOW,
];

/// Whether `verb` gives the flight work to do, for which it then needs a driver.
pub fn leaves_work(verb: &Verb) -> bool {
    [RETRY, ACCEPT, REVISE, REROUTE, DROP, SYNC].iter().any(|it| it.name == verb.name)
}

impl Action {
    /// The action that a filled-in form stands for.
    pub fn read(verb: &str, form: &Form) -> Result<Self> {
        let id = |name| form.need(name).map(|id| Id::from(id.trim()));
        let ids =
            || id("nodes").map(|_| form.all("nodes").iter().map(|id| id.trim().into()).collect());
        let usd = |name| Ok::<_, crate::Error>(form.number(name)?.map(Usd::from_dollars));
        Ok(match verb {
            "answer" => {
                let [pick, predicted, observed, gap] = ["pick", "predicted", "observed", "gap"]
                    .map(|name| form.get(name).unwrap_or_default());
                let shown = form.get("shown").map(|_| Shown {
                    commit: form.get("commit").map(Into::into),
                    artifact: form.get("artifact").and_then(|digest| digest.parse().ok()),
                });
                let decision = Decision { pick: pick.trim().into(), predicted, observed, gap };
                Self::Answer(vec![Answer { shown, ..Answer::new(id("node")?, decision) }])
            }
            "retry" => Self::Retry {
                nodes: ids()?,
                note: form.get("note"),
                from_kept: form.get("continue").is_some(),
            },
            "accept" => Self::Accept { node: id("node")? },
            "revise" => Self::Revise { node: id("node").ok(), note: form.need("note")? },
            "drop" => Self::Drop { nodes: ids()?, rework: form.get("rework").is_some() },
            "pr" => Self::Propose { follow: form.get("follow").is_some() },
            "unfollow" => Self::Unfollow,
            "reroute" => Self::Reroute { node: id("node")?, to: id("to")? },
            "amend" => Self::Amend { graph: form.need("dag")?.into() },
            "sync" => Self::Sync { from: form.get("from") },
            "resume" => Self::Resume(Changes {
                worker: form.get("worker").map(|name| Worker::of(&name)),
                budget_usd: usd("budget-usd")?,
                budget_tokens: form.number("budget-tokens")?,
                max_usd: usd("max-usd")?,
                max_tokens: form.number("max-tokens")?,
                max_waves: form.number("max-waves")?,
            }),
            "pause" => Self::Pause,
            "stop" => Self::Stop,
            "restart" => Self::Restart,
            "abandon" => Self::Abandon { reason: form.get("reason") },
            _ => return Err(unknown(verb)),
        })
    }
}

impl Changes {
    pub fn over(self, mut settings: Settings) -> Settings {
        let Settings { worker, budget, caps, max_waves, .. } = &mut settings;
        let is_another =
            |new: &Worker| worker.as_ref().is_none_or(|old| old.program != new.program);
        *worker = self.worker.filter(is_another).or(worker.take());
        budget.microusd = self.budget_usd.or(budget.microusd);
        budget.tokens = self.budget_tokens.or(budget.tokens);
        caps.microusd = self.max_usd.or(caps.microusd);
        caps.tokens = self.max_tokens.or(caps.tokens);
        *max_waves = self.max_waves.unwrap_or(*max_waves);
        settings
    }
}

impl Flight {
    /// What can be done about the flight as a whole.
    pub fn offers(&self, liveness: Liveness) -> Vec<Offer> {
        let (status, has_driver, mut offers) = (self.status(), liveness.has_driver(), Vec::new());
        if self.ended.is_some() {
            return offers;
        }
        let is_held = status == Status::Error || self.diverged.is_some();
        if !self.conducted
            && (self.can_resume(liveness) || self.is_pausing(liveness) || is_held && !has_driver)
        {
            offers.push(self.offer_to_resume());
        }
        if has_driver && status == Status::Flying {
            offers.push(PAUSE.offer(None, ""));
        }
        if has_driver && matches!(status, Status::Flying | Status::Paused) {
            offers.push(STOP.offer(None, ""));
        }
        if let Some(branch) = self.branch.as_ref().filter(|_| self.diverged.is_none()) {
            let from = Vec::from_iter(branch.from.iter().map(ToString::to_string));
            offers.push(SYNC.offer(None, "").with_ask("from", |ask| ask.values = from));
        }
        if self.branch.is_some() && self.route().agent_nodes().next().is_some() {
            offers.push(REVISE.offer(None, self.errands.len()));
        }
        if self.admits(FlightEvent::FlightAbandoned { reason: None }) {
            offers.push(ABANDON.offer(None, ""));
        }
        offers
    }

    /// What can be done about its pull request.
    pub fn pull_offers(&self, has_follower: bool) -> Vec<Offer> {
        let (mut offers, pull) = (Vec::new(), &self.pull);
        let is_merged = matches!(&pull.ending, Some(PullEnding::Merged { head, .. }) if Some(head) == self.tip());
        if self.landed.is_some()
            && !is_merged
            && (!pull.is_followed || self.pull_needs(has_follower).is_some())
        {
            let labels = if pull.open().is_some() {
                ["Update the pull request", "Push and update it"]
            } else {
                PROPOSE.labels
            };
            offers.push(Offer { labels, ..PROPOSE.offer(None, "") });
        }
        offers.extend(pull.is_followed.then(|| UNFOLLOW.offer(None, "")));
        offers
    }

    /// The event that gives a leg a person's note, in whatever state it is.
    pub fn revision(&self, ix: Ix, note: String) -> FlightEvent {
        let node = self.route().id(ix).clone();
        match self.board[ix] {
            Phase::Done { .. } => FlightEvent::LegRevised { node, note, relayed_by: None },
            _ => FlightEvent::LegSteered { node, note, relayed_by: None },
        }
    }

    /// What can be done about one node.
    pub fn offers_at(&self, ix: Ix) -> Vec<Offer> {
        let (node, history, mut offers) = (self.route().id(ix), self.history(ix), Vec::new());
        let standing = format!("{} {}", self.board[ix].status(), history.attempt);
        let offer = |verb: &'static Verb| verb.offer(Some(node.as_str()), &standing);
        if self.ended.is_none() && matches!(self.board[ix], Phase::Parked(_)) {
            let labels = self.node(ix).options().iter().map(|option| option.label.clone());
            offers.push(offer(&ANSWER).with_choices("pick", labels.collect()));
        }
        if self.admits(FlightEvent::NodeRetried(Retry::of(node.clone()))) {
            let failure = history.last_failure.as_deref();
            offers.push(match failure.is_some_and(|it| it.kind == FailureKind::Question) {
                true => Offer { labels: ["Answer"; 2], ..offer(&RETRY) }
                    .asking_only(|name| name == "note")
                    .with_ask("note", |ask| {
                        (ask.field, ask.placeholder) =
                            (Field::needed("note", Text, "Your answer"), "ANSWER")
                    }),
                false => offer(&RETRY).asking_only(|name| {
                    name == "note" || failure.is_some_and(|it| it.branch.is_some())
                }),
            });
        }
        let (attempt, wave) = (history.attempt + 1, self.board.wave_for(ix));
        if self.admits(FlightEvent::LegAccepted { node: node.clone(), attempt, wave, branch: None })
        {
            offers.push(offer(&ACCEPT));
        }
        if self.admits(FlightEvent::DoubtAccepted { node: node.clone(), relayed_by: None }) {
            offers.push(Offer { labels: ["Accept", "Let it stand"], ..offer(&ACCEPT) });
        }
        // A failed leg is given a note by a retry.
        if self.board[ix] != Phase::Failed && self.admits(self.revision(ix, "?".into())) {
            let labels = if matches!(self.board[ix], Phase::Done { .. }) {
                REVISE.labels
            } else {
                ["Tell it something", "Tell it"]
            };
            let told = history.brief.note.as_ref().map_or(0, String::len);
            offers.push(Offer { labels, standing: format!("{standing} {told}"), ..offer(&REVISE) });
        }
        if self.admits(FlightEvent::LegsDropped {
            nodes: vec![node.clone()],
            commit: None,
            by_hand: false,
            off_branch: Vec::new(),
            relayed_by: None,
        }) {
            offers.push(offer(&DROP).asking_only(|_| {
                self.landings_of(ix).next().is_some() && self.settings.worker.is_some()
            }));
        }
        if self.ended.is_none()
            && matches!(&self.board[ix], Phase::Running(it) if it.stalled_since().is_some())
        {
            offers.push(Offer { given: vec![("node", node.to_string())], ..offer(&RESTART) });
        }
        let is_allowed = |to: &&Id| {
            self.admits(FlightEvent::NodeRerouted { node: node.clone(), to: (*to).clone() })
        };
        let siblings =
            Vec::from_iter(self.siblings(ix).into_iter().filter(is_allowed).map(Id::to_string));
        if !siblings.is_empty() {
            offers.push(offer(&REROUTE).with_choices("to", siblings));
        }
        offers
    }

    /// The command that takes up each of `verb`'s offers at a node, one for each choice that it has.
    pub fn commands_for(&self, verb: &Verb, ix: Ix, target: &str) -> Vec<String> {
        let Some(offer) = self.offers_at(ix).into_iter().find(|it| it.verb.name == verb.name)
        else {
            return Vec::new();
        };
        let target = crate::base::text::shell_word(target);
        let Some(choice) = offer.asks.iter().find(|ask| ask.is_choice && offer.asks.len() == 1)
        else {
            return vec![offer.command(&target)];
        };
        let chosen = |value: &String| {
            offer.clone().with_ask(choice.field.name, |ask| ask.values = vec![value.clone()])
        };
        choice.values.iter().map(|value| chosen(value).command(&target)).collect()
    }

    /// The offer to resume, which asks for each limit that stands in the way.
    fn offer_to_resume(&self) -> Offer {
        let (settings, offer) = (&self.settings, RESUME.offer(None, ""));
        let (prefix, limits) = match (self.status(), self.paused) {
            (Status::Error, _) => return offer.asking_only(|name| name == "max-waves"),
            (_, Some(Pause::Budget)) => ("budget", settings.budget.limits()),
            (_, Some(Pause::Cap)) => ("max", self.caps),
            _ => return offer.asking_only(|_| false),
        };
        offer.asking_only(|name| match name.strip_prefix(prefix) {
            Some("-usd") => limits.microusd.is_some(),
            Some("-tokens") => limits.tokens.is_some(),
            _ => false,
        })
    }

    fn admits(&self, event: FlightEvent) -> bool {
        self.admit_next(&event).is_ok()
    }
}
