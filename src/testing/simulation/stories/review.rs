//! A flight's pull request is reviewed while it flies, and the real follower stays with it to its end.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use super::morning::{Person, unless_refused};
use super::{Story, Turn, World};
use crate::flight::Status;
use crate::flight::event::{FlightEvent as E, Published, PullEnding};
use crate::flight::explain::Liveness;
use crate::flight::live::{Endpoints, Flights, Following, Handle};
use crate::flight::tests::scenario::PATH;
use crate::testing::simulation::github::URL;
use crate::testing::simulation::world::GITHUB_IS_DOWN;
use crate::{ErrorKind, Result};

/// How many more things the reviewers will do.
type Whims = Rc<Cell<u32>>;

struct Reviewers(Whims);

struct Follower {
    workspace: PathBuf,
    /// Retries what fails, and mends the branch.
    person: Person,
    whims: Whims,
}

pub(super) fn cast(workspace: &Path, whims: u32) -> [Box<dyn Story>; 2] {
    let (workspace, whims) = (workspace.to_owned(), Rc::new(Cell::new(whims)));
    let person = Person { workspace: workspace.clone(), whims: 0 };
    [Box::new(Reviewers(Rc::clone(&whims))), Box::new(Follower { workspace, person, whims })]
}

impl Story for Reviewers {
    fn go_on(&mut self, Turn { rng, .. }: Turn<'_>) -> Result<bool> {
        let (world, Self(whims)) = (World::current().unwrap(), self);
        let pull = &mut world.host().pull;
        if whims.get() > 0 && !pull.0.head.is_empty() {
            whims.set(whims.get() - 1);
            match whims.get() == 0 && rng.u8(..4) == 0 {
                true => pull.0.ending = Some(PullEnding::Closed {}),
                false => pull.review(rng),
            }
        }
        Ok(whims.get() == 0)
    }
}

impl Story for Follower {
    fn go_on(&mut self, Turn { journal, rng, may_wait }: Turn<'_>) -> Result<bool> {
        self.person.go_on(Turn { journal, rng, may_wait })?;
        let mut handle = match (Flights { journal, workspace: self.workspace.clone() }).open(PATH) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            opened => opened?,
        };
        let (world, flight) = (World::current().unwrap(), handle.flight());
        let is_over = flight.status() == Status::Complete;
        let is_held = flight.diverged.is_some() || flight.paused.is_some();
        if may_wait && (is_held || flight.pull.ending.is_some() && !is_over) {
            // No follower flies these on, so the person does.
            let flown = handle.fly(flight.settings.clone(), &Endpoints::default(), &mut ());
            return unless_refused(flown).map(|_| false);
        } else if flight.pull.ending.is_some() {
            return Ok(is_over);
        } else if flight.landed.is_none() {
            return Ok(false);
        } else if !flight.pull.is_followed {
            return open_pull_request(&mut handle).map(|()| false);
        }
        // With no driver the follower flies what it adds, and at the end it stops legs. Both wait.
        let has_ended = world.host().pull.0.ending.is_some();
        if !may_wait && (has_ended || handle.liveness() != Liveness::Flying) {
            return Ok(false);
        }
        take_back_what_was_reset(&world);
        let is_reviewed = self.whims.get() == 0 && !has_ended;
        let how = Following {
            trust: Vec::new(),
            interval: Duration::ZERO,
            endpoints: Endpoints::default(),
        };
        let rested = match handle.follow_once(&how, &mut ()) {
            Err(error) if error.to_string() == GITHUB_IS_DOWN => None,
            done => unless_refused(done)?,
        };
        if rested.is_some() && is_reviewed && handle.flight().status() == Status::Complete {
            let host = &mut *world.host();
            host.pull.check(handle.flight());
            let head = host.pull.0.head.clone();
            assert_eq!(head.parse().ok(), host.git.log().next(), "follower: the tip is not pushed");
            host.pull.0.ending = Some(PullEnding::Merged { head, commit: None });
        }
        Ok(false)
    }
}

fn open_pull_request(handle: &mut Handle<'_>) -> Result<()> {
    if handle.flight().pull.published.is_some() {
        return handle.decide([E::FollowingSet { is_on: true }]);
    }
    World::current().unwrap().host().pull.push("0");
    let (url, base, commit) = (URL.into(), "main".into(), "0".into());
    let published = Published { number: 1, url, base, commit, ..Published::default() };
    handle.report([E::PullPublished(Box::new(published))])
}

/// A person who takes a commit of their own off the branch takes it off GitHub too.
fn take_back_what_was_reset(world: &World) {
    let host = &mut *world.host();
    let head = host.pull.0.head.parse::<usize>().unwrap();
    if host.git.commits[head].message.is_empty() && host.git.log().all(|it| it != head) {
        host.pull.push("0");
    }
}
