//! Shows each offer as a button, takes its form to the library, and says what came of it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Condvar, Mutex, PoisonError};

use maud::{Markup, html};

use super::message::Reply;
use super::routes::Visit;
use crate::action::{self, Outcome, Request, Target};
use crate::base::action::{Ask, Offer, Shape};
use crate::flight::action::{ANSWER, DROP, leaves_work};
use crate::flight::explain::not_dropped;
use crate::flight::graph::Ix;
use crate::flight::live::{Handle, Outcome as Flown, Proposed};
use crate::{Digest, Error, Result, inbox};

/// What an action came to. An address names one of these, so no link can put its own words on a page.
const SENTENCES: [(&str, &str); 18] = [
    ("held", "It is recorded. The flight is paused, so nothing flies until you resume it."),
    ("added", "The worker has it, as a new leg."),
    ("dropped", "It is out of the flight."),
    ("opened", "The pull request is open."),
    ("updated", "The pull request is up to date."),
    ("pushed", "The branch is pushed. Its remote is not on GitHub, so propose it there."),
    ("done", "It is recorded."),
    ("started", "It has started, and this page follows it."),
    ("already", "That had been dealt with already, so nothing more was recorded."),
    ("landed", "It passed its checks, and has landed."),
    ("checking", "It is being checked."),
    ("failed", "It was checked, and has failed again."),
    ("merged", "It is merged."),
    ("level", "The flight has all of that already."),
    ("pausing", "Pausing. The running legs are being left to finish."),
    ("paused", "It is paused."),
    ("abandoned", "The flight has ended."),
    ("dismissed", "Dismissed."),
];

/// An element's id, for a name that may hold anything.
pub fn anchor(name: &str) -> String {
    Digest::of(name.as_bytes()).to_string()[..12].into()
}

/// While this is held, no other request acts on the same thing.
struct Turn(String);

static ACTING: (Mutex<BTreeSet<String>>, Condvar) = (Mutex::new(BTreeSet::new()), Condvar::new());

impl Turn {
    fn at(subject: &[&str]) -> Self {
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
    /// A button for each offer, about what the page at `path` shows.
    pub fn buttons(&self, path: [&str; 2], offers: &[Offer]) -> Markup {
        html! { @for offer in offers { (self.button(path, offer, html! {})) } }
    }

    /// The buttons of a node, or with none of the whole flight. A gate is decided on a page of its own.
    pub fn flight_buttons(
        &self,
        handle: &Handle<'_>,
        ix: Option<Ix>,
        is_wanted: impl Fn(&Offer) -> bool,
    ) -> Markup {
        let name = handle.flight().stream.name();
        let node = ix.map(|ix| handle.flight().route().id(ix).as_str());
        let page = |part, node| self.link(&["flights", name, part, node], &[]);
        html! {
            @for offer in handle.offers(ix).into_iter().filter(is_wanted) {
                @match node {
                    Some(node) if offer.verb.name == ANSWER.name => a.button.primary href=(page("gates", node)) { (offer.labels[0]) },
                    Some(node) if offer.verb.name == DROP.name => (self.button(["flights", name], &offer, html! {
                        div.fallout data-keep { a data-load href=(page("fallout", node)) { "See what else would have to go" } }
                    })),
                    _ => (self.button(["flights", name], &offer, html! {})),
                }
            }
        }
    }

    /// `warning` is read before the offer is taken up.
    fn button(&self, path: [&str; 2], offer: &Offer, warning: Markup) -> Markup {
        let [opener, _] = offer.labels;
        if offer.verb.effect.is_empty() || opener == "Answer" {
            return self.form(path, offer, warning);
        }
        let form = self.form(path, offer, html! { p { (offer.verb.effect) } (warning) });
        html! { details.ask id={ "ask-" (key_of(path, offer, &offer.standing)) } { summary.button { (opener) "…" } (form) } }
    }

    pub fn form(
        &self,
        path @ [section, name]: [&str; 2],
        offer: &Offer,
        preface: Markup,
    ) -> Markup {
        let (Offer { verb, given, standing, .. }, id) =
            (offer, key_of(path, offer, &offer.standing));
        let node = given.iter().find(|(field, _)| ["node", "nodes"].contains(field));
        let story = node.map(|(_, node)| self.link(&path, &[("node", node)]));
        let leaves_work = section == "flights" && leaves_work(verb);
        html! {
            form.action id={ "form-" (id) } data-draft=(key_of(path, offer, "")) data-story=[story] method="post" action=(self.link(&[section, name, verb.name], &[])) {
                @for (name, value) in given { input type="hidden" name=(name) value=(value); }
                @if leaves_work { input type="hidden" name="then" value="resume"; }
                input type="hidden" name="seen" value=(standing);
                (preface)
                @for ask in &offer.asks { (field(ask)) }
                button id={ "send-" (id) } { (offer.labels[1]) }
                div.outcome data-keep {}
            }
        }
    }

    /// Carries out the form that was sent, and sends the browser to the page at `path`.
    pub fn act(&self, target: Target<'_>, verb: &str, path: &[&str]) -> Result<Reply> {
        let form = self.request.form();
        let node = form.get("node").or(form.get("nodes"));
        // A sync takes as long as its check, and must not keep a person from pausing.
        let _turn = Turn::at(&[path, &[node.as_deref().unwrap_or(verb)]].concat());
        let request = Request { verb, form: &form, standing: Some(self.request.field("seen")) };
        let did = word_for(
            action::perform(self.journal, self.around, target, &request)
                .map_err(|error| form.locate_credential(error))?,
        )?;
        let about = match target {
            Target::Item(item) => Some(("item", item)),
            _ => node.as_deref().map(|node| ("node", node)),
        };
        Ok(Reply::see(self.link(path, &Vec::from_iter(about.into_iter().chain([("did", did)])))))
    }

    pub fn act_on_flight(&self, name: &str, verb: &str) -> Result<Reply> {
        self.act(
            Target::Flight(Path::new("/"), &format!("flight/{name}")),
            verb,
            &["flights", name],
        )
    }

    pub(super) fn toast(&self) -> Markup {
        let did = SENTENCES.iter().find(|(word, _)| self.request.query("did") == Some(word));
        html! {
            div #toast role="status" data-did=[did.map(|(word, _)| word)] {
                @if let Some((word, sentence)) = did {
                    p { (sentence) }
                    @if let ("dismissed", Some(item)) = (*word, self.request.query("item")) {
                        (self.button(["inbox", item], &Offer { labels: ["Undo"; 2], ..inbox::RESTORE.offer(None, "") }, html! {}))
                    }
                    button.scripted data-hide aria-label="Hide this message" { "✕" }
                }
            }
        }
    }
}

fn key_of(path: [&str; 2], offer: &Offer, standing: &str) -> String {
    anchor(&format!("{:?}", (path, offer.verb.name, &offer.given, standing)))
}

fn field(Ask { field, values, is_choice, .. }: &Ask) -> Markup {
    let (name, required) = (field.name, field.is_required);
    html! {
        @match field.shape {
            _ if *is_choice => label { (field.label) select name=(name) { @for value in values { option value=(value) { (value) } } } },
            Shape::Switch => label.option { input type="checkbox" name=(name); (field.label) },
            Shape::Text => label { (field.label) textarea name=(name) rows="2" required[required] {} },
            _ => label { (field.label) input name=(name) value=[values.first()] required[required]; },
        }
        div.outcome data-keep data-for=(name) {}
    }
}

/// The word for an outcome among the [`SENTENCES`]. One that leaves things as they were is told as a problem.
fn word_for(outcome: Outcome) -> Result<&'static str> {
    Ok(match outcome {
        Outcome::Recorded | Outcome::Flight(Flown::Recorded | Flown::Amended(_)) => "done",
        Outcome::Started | Outcome::Flight(Flown::Flying) => "started",
        Outcome::Overtaken => "already",
        Outcome::Held => "held",
        Outcome::Dismissed => "dismissed",
        Outcome::Flight(Flown::Landed) => "landed",
        Outcome::Flight(Flown::Checking) => "checking",
        Outcome::Flight(Flown::FailedAgain(_)) => "failed",
        Outcome::Flight(Flown::Merged) => "merged",
        Outcome::Flight(Flown::Added(_)) => "added",
        Outcome::Flight(Flown::Dropped) => "dropped",
        Outcome::Flight(Flown::Proposed(Proposed::Opened { .. })) => "opened",
        Outcome::Flight(Flown::Proposed(Proposed::Updated { .. })) => "updated",
        Outcome::Flight(Flown::Proposed(Proposed::AlreadyMerged { .. })) => "merged",
        Outcome::Flight(Flown::Proposed(Proposed::Pushed { .. })) => "pushed",
        Outcome::Flight(Flown::NotDropped { nodes, failure, built_on }) => {
            return Err(not_dropped(&nodes, &failure, &built_on));
        }
        Outcome::Flight(Flown::UpToDate(_)) => "level",
        Outcome::Flight(Flown::Pausing) => "pausing",
        Outcome::Flight(Flown::Paused) => "paused",
        Outcome::Flight(Flown::Abandoned) => "abandoned",
        Outcome::Flight(Flown::StillHeld(reason)) => {
            return Err(Error::refused(format!("it has not resumed: {reason}")));
        }
        Outcome::Flight(Flown::NotMerged { from, failure, .. }) => {
            return Err(Error::refused(format!("{from} was not merged: {}", failure.message)));
        }
        Outcome::Undelivered(causes) => {
            return Err(Error::failed(format!("it is recorded, but {}", causes.join("; "))));
        }
    })
}
