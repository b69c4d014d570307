//! Turns a tool's arguments into a form, and has the library carry the action out.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::tools::{Shape, Tool};
use crate::action::{self, Outcome, Request, Surroundings, Target};
use crate::base::action::{Form, Verb};
use crate::base::error::IoContext;
use crate::base::json::to_json;
use crate::base::text;
use crate::flight::live::{Flights, Outcome as Flown};
use crate::worker::blocking;
use crate::{Actor, Error, Journal, Result, git};

/// What the server was started with. The journal is opened for each call, since one that is held all
/// night would hide a killed writer.
pub struct Host {
    pub home: PathBuf,
    pub actor: Actor,
    pub lock_wait: Duration,
    pub around: Surroundings,
}

impl Tool {
    /// Where the flight stands afterwards, as `flight status --json` has it; or why it was refused.
    pub(super) async fn perform(
        &self,
        verb: &'static Verb,
        host: Arc<Host>,
        arguments: &Map<String, Value>,
        agent: String,
    ) -> Result<Vec<String>, String> {
        self.check_names(arguments)?;
        let mut form = Form::default();
        for param in self.params() {
            let values = param.values(arguments.get(&param.key()))?;
            let is_given =
                |value: &&String| !matches!(param.shape, Shape::Switch) || *value == "true";
            values.iter().filter(is_given).for_each(|value| form.add(param.name, value));
        }
        let needs_person = self.params().any(|param| param.name == "person");
        let performed =
            blocking(move || host.perform(verb, form, needs_person.then_some(agent))).await;
        performed.map(|json| vec![json]).map_err(|error| {
            let field = error.field().map(|name| format!("{name}: ")).unwrap_or_default();
            error
                .hints()
                .iter()
                .fold(format!("error: {field}{error}"), |all, hint| format!("{all}\nhint: {hint}"))
        })
    }
}

impl Host {
    fn perform(&self, verb: &Verb, mut form: Form, relayed_by: Option<String>) -> Result<String> {
        let mut journal = Journal::new(&self.home, self.actor.clone()).lock_wait(self.lock_wait);
        if let Some(agent) = relayed_by {
            journal.actor.name = form.need("person")?.trim().into();
            journal.relayed_by = Some(text::one_line(&agent));
        }
        let here = PathBuf::from(form.get("workspace").unwrap_or_else(|| ".".into()));
        let here = here.canonicalize().doing("find", &here)?;
        if let Some(graph) = form.take("dag") {
            form.add("dag", &here.join(graph).to_string_lossy());
        }
        let (workspace, name) = (git::root_of(&here).unwrap_or(&here), form.need("flight")?);
        let request = Request { verb: verb.name, form: &form, standing: None };
        match action::perform(&journal, &self.around, Target::Flight(workspace, &name), &request)? {
            Outcome::Flight(Flown::NotDropped { nodes, failure, built_on }) => {
                Err(crate::flight::explain::not_dropped(&nodes, &failure, &built_on))
            }
            Outcome::Flight(Flown::FailedAgain(failure) | Flown::NotMerged { failure, .. }) => {
                Err(failure
                    .evidence()
                    .into_iter()
                    .fold(Error::refused(failure.message), Error::hint))
            }
            Outcome::Flight(Flown::StillHeld(reason)) => Err(Error::refused(reason)),
            _ => Ok(to_json(
                &Flights { journal: &journal, workspace: workspace.into() }.open(&name)?.overview(),
            )),
        }
    }
}
