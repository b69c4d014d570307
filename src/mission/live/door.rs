//! The episode door: the service that holds a mission's relations to an episode of its own.

use serde_json::json;

use super::Missions;
use super::remote::{Miss, Request};
use crate::Result;
use crate::journal::OpenStream;
use crate::mission::Mission;
use crate::mission::event::MissionEvent;
use crate::mission::record::{Record, Relation, Reply};
use crate::system::http::encoded;

impl Missions<'_> {
    /// Asks the episode door to hold each relation that is not held, and says what it refused.
    pub(super) fn hold(&self, mission: &mut OpenStream<'_, Mission>) -> Result<Vec<String>> {
        let (record, mut shortfalls) = (mission.state()?.record.clone(), Vec::new());
        for mut relation in record.episode.relations.iter().filter(|it| !it.held).cloned() {
            let before = relation.status.clone();
            shortfalls.extend(self.knock(&record, &mut relation, false));
            if let Reply::Status(status) = relation.status
                && relation.status != before
            {
                self.record(
                    mission,
                    &self.driver(),
                    MissionEvent::RelationAnswered { relation: relation.relation, status },
                )?;
            }
        }
        Ok(shortfalls)
    }

    /// Calls the door for one relation, if there is a door, and says why if it is still not held.
    pub(super) fn knock(
        &self,
        record: &Record,
        relation: &mut Relation,
        dry_run: bool,
    ) -> Option<String> {
        let door = self.services.door.as_ref()?;
        let mut body = json!({"reference": relation.reference, "name": record.prompt.name, "relation": relation.relation, "dryRun": dry_run});
        if relation.reference == record.trace.reference {
            (body["name"], body["session"]) =
                (json!(record.trace.name), json!(record.trace.session));
        }
        let request = Request {
            url: format!(
                "{}/api/chronicle/episodes/{}/tracing",
                door.url.trim_end_matches('/'),
                encoded(&record.episode.r#ref)
            ),
            headers: Vec::from_iter(
                door.token.as_ref().map(|token| ("authorization", format!("Bearer {}", token.0))),
            ),
            body: Some(&body.to_string()),
            timeout: self.services.timeout,
        };
        let answered = request.send().map(|reply| reply.status);
        if let Ok(status) | Err(Miss::Status(status)) = answered {
            relation.answer(status);
        }
        answered.err().map(|miss| {
            format!("the relation {} is not held: the episode door {miss}", relation.relation)
        })
    }
}
