//! What `verify` holds against the journal: the anchors in landings' commits, logs and artifacts.

use std::collections::BTreeMap;

use crate::flight::Flight;
use crate::flight::attempt::attempt_key;
use crate::flight::event::FlightEvent;
use crate::flight::live::{FlightDir, Flights};
use crate::flight::state::agreement;
use crate::git::{self, Repository};
use crate::journal::{KeptFile, Store, Witness, typed};
use crate::{Error, ErrorKind, Result};

impl Flights<'_> {
    /// The heads that the commits of `revisions` carry, oldest first. With none, those of every ref.
    pub fn anchors_in_git(&self, revisions: &[String]) -> Result<Vec<Witness>> {
        if git::root_of(&self.workspace).is_none() {
            return Err(Error::input("this folder is no git repository")
                .hint("run it in a clone of the repository that the flights landed in"));
        }
        let grep = format!("--grep=^{}", agreement::HEAD);
        let mut words =
            vec!["rev-list", "--reverse", "--no-commit-header", "--format=%x00%H%n%B", &grep];
        words.extend(revisions.is_empty().then_some("--all"));
        words.push("--end-of-options");
        words.extend(revisions.iter().map(String::as_str).chain(["--"]));
        let mut anchors = Vec::new();
        for commit in Repository::at(&self.workspace).run(words)?.split('\0') {
            let Some((id, message)) = commit.split_once('\n') else { continue };
            for head in agreement::trailers(message, agreement::HEAD) {
                let name = format!("the anchor in commit {id}");
                let head = head
                    .parse()
                    .map_err(|error: Error| error.within(&name).with_kind(ErrorKind::Damaged))?;
                anchors.push(Witness::new(name, head));
            }
        }
        Ok(anchors)
    }
}

/// Each flight's pages and patches, and the log of each attempt that is over.
pub fn kept_files(store: &Store) -> Result<Vec<KeptFile>> {
    let mut kept = BTreeMap::new();
    for (entry, _) in store.read(|view| view.located::<Flight>())? {
        let dir = FlightDir::of(store.home(), &entry.stream);
        let mut note = |event: &crate::Event, flight: &Flight| {
            let Ok(said) = typed::<Flight>(event) else { return };
            let Some((node, attempt)) = said.subject() else { return };
            let key = attempt_key(node, attempt);
            let (is_over, artifact) = match &said {
                FlightEvent::LegDone { work, .. } => (true, work.patch),
                FlightEvent::GateParked { artifact, .. } => (true, *artifact),
                FlightEvent::LegFailed { .. }
                | FlightEvent::AttemptLost { .. }
                | FlightEvent::GateDecided { .. } => (true, None),
                _ => (false, None),
            };
            // A fork has no logs of its origin's, and a pool sends back only the end of one.
            let is_own = flight.forked_from.as_ref().is_none_or(|it| event.version > it.version);
            let log = said.receipt().and_then(|receipt| receipt.log);
            let log = log.filter(|_| is_over && is_own && !dir.assignment(&key).exists());
            kept.extend(log.map(|digest| (dir.log(&key), (digest, event.seq))));
            kept.extend(artifact.map(|digest| (dir.artifact(digest), (digest, event.seq))));
        };
        store.read(|view| view.walk(&entry.stream, None, &mut note))?;
    }
    Ok(kept.into_iter().map(|(path, (digest, seq))| KeptFile { path, digest, seq }).collect())
}
