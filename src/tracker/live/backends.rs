//! Asks each backend in turn about sessions. The first that knows one answers for it.

use std::collections::BTreeSet;

use super::config::Config;
use super::heartbeat::Heartbeat;
use super::hermes::Hermes;
use super::{Logged, Paths, plugins};
use crate::Timestamp;
use crate::tracker::session::{Roster, SessionId, Sighting};

impl Paths {
    /// What is known of `sessions`. A hook asks no plugins, since it must be quick.
    pub fn roster(
        &self,
        sessions: impl IntoIterator<Item = SessionId>,
        with_plugins: bool,
    ) -> Roster {
        let sessions: BTreeSet<SessionId> = sessions.into_iter().collect();
        let mut roster = Roster::empty(Timestamp::now());
        let mut consult = |backend: &str, ask: &mut dyn FnMut(&SessionId) -> Option<Sighting>| {
            roster.backends.push(backend.into());
            for session in &sessions {
                if !roster.sightings.contains_key(session)
                    && let Some(sighting) = ask(session)
                {
                    roster
                        .sightings
                        .insert(session.clone(), Sighting { backend: backend.into(), ..sighting });
                }
            }
        };
        let config =
            with_plugins.then(|| Config::load(self).inspect_err(|error| tracing::warn!("{error}")));
        for name in config.into_iter().flatten().flat_map(|config| config.plugins) {
            match plugins::ask(self, &name, &sessions) {
                Ok(mut reply) => consult(&name, &mut |session| reply.remove(session).flatten()),
                Err(cause) => {
                    tracing::warn!("the plugin {name:?} is left out: {cause}");
                    let (plugin, error) = (Some(name.as_str()), Some(cause.as_str()));
                    Logged { action: "plugin-error", plugin, error, ..Logged::default() }
                        .write(self);
                }
            }
        }
        if let Some(hermes) = Hermes::open(self) {
            consult("hermes", &mut |session| hermes.sighting(session));
        }
        if self.sessions().is_dir() {
            consult("heartbeat", &mut |session| {
                Heartbeat::read(self, session).map(Heartbeat::sighting)
            });
        }
        roster
    }
}
