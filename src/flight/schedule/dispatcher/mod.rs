//! The driver's decisions, as a pure machine: what to start, stop, commit and wake for.
//!
//! ```text
//! outcomes ─► audit the branch ─► commit ─► retire what ended ─► start what is due
//! ```
//!
//! One such round is under way at a time. What cannot wait for a round, as a signal or a cap cannot,
//! is answered by [`Dispatcher::observe`], which needs neither the flight, the journal nor git.
//!
//! A dispatcher holds nothing that the journal and the flight's folder do not. So being killed
//! costs nothing, and recovery is the same as flying.

mod runs;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::mem::take;

use self::runs::Run;
pub use self::runs::{Retirement, Start};
use super::next::Launcher;
use super::queue::LandingQueue;
use super::spending::Caps;
use crate::base::time::Span;
use crate::flight::event::{FlightEvent, Green, Pause, Wait};
use crate::flight::explain::notice::Notice;
use crate::flight::graph::Id;
use crate::flight::state::agreement::{Agreement, BranchView};
use crate::flight::{Flight, Status};
use crate::git::facts::CommitId;
use crate::worker::Usage;
use crate::{Error, ErrorKind, Result, Timestamp};

/// How often an idle driver looks for what other processes have recorded.
pub const POLL: Span = Span(250);
/// How often a commit that fails for no visible reason is tried again. A disk that was full may
/// have room again by the time that the driver looks.
const UNEXPLAINED_RETRIES: u32 = 3;

/// How much of a flight's work a driver takes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Everything, until nothing more can fly.
    Fly,
    /// Only reviewing and landing what is delivered.
    Land,
    /// Parking gates, and claiming the rest for an outside conductor.
    Conduct,
    /// Stopping every leg.
    Stop,
}

/// What a person has asked of the driver. Each outranks those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Request {
    /// Start nothing more, and let the running legs finish. Asked twice, it means `Stop`.
    Pause,
    /// Stop the running legs.
    Stop,
    /// Exit at once. The legs fly on, for the next driver to adopt.
    Leave,
}

/// Something that has happened.
#[derive(Debug)]
pub enum Seen {
    Signal(Request),
    /// The time that [`Order::WakeAfter`] named has passed.
    Woken,
    /// An event that ends no attempt.
    News(Box<FlightEvent>),
    /// What a node's agent has spent since its launch.
    Spent(Id, Usage),
    /// The commit that a leg would land, or that it would land none.
    Offered(Id, Option<CommitId>),
    /// A leg is ready to land or to fail, and waits for its turn.
    AwaitsTurn(Id),
    Ended(Id, Vec<FlightEvent>),
    Tidied(Id),
    Audited(BranchView),
    Committed,
    /// `shortage` is what the machine lacks, if anything.
    CommitFailed {
        error: Error,
        shortage: Option<String>,
    },
    /// Nothing was committed, because a secret has been redacted since the last commit.
    Redacted,
}

#[derive(Debug)]
pub enum Order {
    /// Read the flight's branch. It is enough to say so if it is still at `known`.
    Audit {
        known: Option<CommitId>,
    },
    /// Catch up, and record these events and whatever the engine then owes.
    Commit {
        events: Vec<FlightEvent>,
        launcher: Launcher,
    },
    Start(Box<Start>),
    /// Stop all that a run does.
    Stop(Id),
    /// Stop a run's agent, so that its attempt waits.
    Interrupt(Id, Wait),
    /// With where the graph's check last passed.
    GiveTurn(Id, Option<Green>),
    Retire(Retirement),
    /// Let go of every run, as if the driver had died. Their processes go on.
    LetGo,
    Notify(Notice),
    /// Say that a commit has failed, and is being tried again.
    Warn(Error),
    /// Say that the running legs are being left to finish.
    SayPausing,
    /// Note whether the pause that follows comes from the machine's shutting down, and not from a person.
    NoteShutdown(bool),
    WakeAfter(Span),
    Exit(Result<()>),
}

/// How far the present round has got.
#[derive(Debug, Default)]
enum Round {
    #[default]
    Idle,
    Auditing,
    Audited(BranchView),
    Committing,
    Committed,
}

/// The commits that have failed since the last that did not.
#[derive(Debug, Default)]
struct Failures {
    unexplained: u32,
    has_warned: bool,
    has_notified: bool,
}

/// Whether the flight that the dispatcher is shown is the journal's.
#[derive(Debug)]
enum Replica {
    /// The branch is due to be read again.
    Due,
    Reading,
    /// The branch was read after every run that awaits its turn had asked.
    Fresh,
    Current,
    /// The last commit failed, so the state may hold events that never committed. Nothing is planned from it.
    Failed(Option<(Error, Option<String>)>),
    Retrying,
}

pub struct Dispatcher {
    scope: Scope,
    asked: Option<Request>,
    /// Launches after this version are this driver's own to make.
    began_at: u64,
    runs: BTreeMap<Id, Run>,
    queue: LandingQueue,
    /// What the journal leaves under the caps.
    left: Caps,
    /// What the branch was last seen to be, if that agreed with the journal, and at which version.
    agreement: Option<Agreement>,
    audited_at: Option<u64>,
    round: Round,
    replica: Replica,
    /// Events that may be committed whatever the branch is, and how many of them are being committed.
    news: Vec<FlightEvent>,
    news_sent: usize,
    failures: Failures,
}

impl Dispatcher {
    pub fn new(flight: &Flight, scope: Scope) -> Self {
        Self {
            scope,
            asked: (scope == Scope::Stop).then_some(Request::Stop),
            began_at: flight.version,
            runs: BTreeMap::new(),
            queue: LandingQueue::default(),
            left: flight.left_to_spend(),
            agreement: None,
            audited_at: None,
            round: Round::Idle,
            replica: Replica::Current,
            news: Vec::new(),
            news_sent: 0,
            failures: Failures::default(),
        }
    }

    /// Takes in what has happened, and gives the orders that cannot wait.
    pub fn observe(&mut self, seen: Seen) -> Vec<Order> {
        match seen {
            Seen::Signal(request) => return self.obey(request),
            Seen::Spent(node, usage) => return self.meter(&node, usage),
            Seen::Woken => self.read_again(),
            Seen::News(event) => self.news.push(*event),
            Seen::Offered(node, commit) => self.queue.offer(&node, commit),
            Seen::AwaitsTurn(node) => {
                self.runs.get_mut(&node).into_iter().for_each(Run::await_turn);
                self.read_again();
            }
            Seen::Ended(node, events) => {
                if let Some(run) = self.runs.get_mut(&node) {
                    run.end(events);
                }
            }
            Seen::Tidied(node) => self.tidied(&node),
            Seen::Audited(view) if matches!(self.round, Round::Auditing) => {
                self.round = Round::Audited(view)
            }
            Seen::Audited(_) => {}
            Seen::Committed => {
                self.committed();
                return vec![Order::WakeAfter(POLL)];
            }
            Seen::CommitFailed { error, shortage } => {
                self.roll_back();
                self.replica = Replica::Failed(Some((error, shortage)));
            }
            // What the runs were given or have read may hold the secret, so they start over.
            Seen::Redacted => {
                self.roll_back();
                self.runs.values_mut().for_each(Run::let_go);
                self.news.retain(|event| event.node().is_none());
                (self.queue, self.agreement) = (LandingQueue::default(), None);
                (self.round, self.replica) = (Round::Idle, Replica::Due);
                return vec![Order::LetGo];
            }
        }
        Vec::new()
    }

    /// What to do next about `flight`. A commit or an exit is the last of the orders.
    pub fn plan(&mut self, flight: &Flight, now: Timestamp) -> Vec<Order> {
        match &mut self.replica {
            Replica::Failed(failure) => {
                return failure.take().map_or_else(Vec::new, |it| self.after_failure(flight, it));
            }
            Replica::Retrying => return vec![self.commit(Vec::new(), Launcher::Nobody)],
            Replica::Due | Replica::Reading | Replica::Fresh | Replica::Current => {}
        }
        if self.asked == Some(Request::Leave) {
            return vec![if self.news.is_empty() {
                Order::Exit(Ok(()))
            } else {
                self.commit_news()
            }];
        }
        self.left = flight.left_to_spend();
        let mut orders = Vec::new();
        if matches!(self.round, Round::Committed) {
            (self.round, self.audited_at) = (Round::Idle, Some(flight.version));
            orders.extend(self.retire(flight));
        }
        orders.extend(self.dispatch(flight, now));
        if matches!(self.replica, Replica::Fresh) {
            self.replica = Replica::Current;
        }
        orders.extend(self.advance_round(flight, now));
        let may_commit = !matches!(self.round, Round::Committing);
        if may_commit && (!self.news.is_empty() || matches!(self.replica, Replica::Due)) {
            orders.push(self.commit_news());
        } else if matches!(self.round, Round::Idle) && self.is_over(flight) {
            orders.push(Order::Exit(Ok(())));
        }
        orders
    }

    /// The commit that the flight's branch is at.
    pub fn tip<'a>(&'a self, flight: &'a Flight) -> Option<&'a CommitId> {
        self.agreement.as_ref().map(|it| &it.tip).or(flight.tip())
    }

    fn obey(&mut self, request: Request) -> Vec<Order> {
        let is_repeat = request == Request::Pause && self.asked.is_some();
        let was_flying = self.asked.is_none();
        self.asked = self.asked.max(Some(if is_repeat { Request::Stop } else { request }));
        self.news.push(FlightEvent::FlightPaused { reason: Pause::Interrupted });
        let mut orders = vec![Order::NoteShutdown(was_flying && request == Request::Leave)];
        match self.asked {
            Some(Request::Pause) => orders.push(Order::SayPausing),
            Some(Request::Stop) => orders.extend(self.stop_all()),
            Some(Request::Leave) | None => {}
        }
        orders
    }

    fn launcher(&self) -> Launcher {
        match self.scope {
            _ if self.asked.is_some() => Launcher::Nobody,
            Scope::Fly => Launcher::Driver,
            Scope::Conduct => Launcher::Conductor,
            Scope::Land | Scope::Stop => Launcher::Nobody,
        }
    }

    fn is_over(&self, flight: &Flight) -> bool {
        self.runs.values().all(Run::is_idle)
            && (self.launcher() != Launcher::Driver || flight.wakes_at().is_none())
    }

    /// The branch has to agree with the journal before anything starts, lands or completes the flight.
    fn advance_round(&mut self, flight: &Flight, now: Timestamp) -> Option<Order> {
        let finding = match take(&mut self.round) {
            Round::Idle => {
                let is_owed = flight.next(now, self.launcher()).is_some();
                let has_outcomes = self.take_outcomes();
                if !is_owed && !has_outcomes && self.audited_at == Some(flight.version) {
                    return None;
                }
                if flight.branch.is_some() && flight.status() != Status::Complete {
                    self.round = Round::Auditing;
                    return Some(Order::Audit {
                        known: self.agreement.as_ref().map(|it| it.tip.clone()),
                    });
                }
                None
            }
            Round::Audited(BranchView::Unmoved) => None,
            Round::Audited(view) => Some(flight.with_landings(self.outcomes()).judge(&view)),
            round @ (Round::Auditing | Round::Committing | Round::Committed) => {
                self.round = round;
                return None;
            }
        };
        let mut events = Vec::from_iter(finding.as_ref().and_then(|it| flight.news_of(it)));
        if let Some(finding) = finding {
            self.agreement = finding.ok();
        }
        // A run's news goes before its outcome, or it would be refused as late.
        events.extend(self.news.iter().chain(self.outcomes()).cloned());
        (self.round, self.news_sent) = (Round::Committing, self.news.len());
        Some(self.commit(events, self.launcher()))
    }

    fn commit_news(&mut self) -> Order {
        self.news_sent = self.news.len();
        self.commit(self.news.clone(), Launcher::Nobody)
    }

    fn commit(&mut self, events: Vec<FlightEvent>, launcher: Launcher) -> Order {
        self.replica = Replica::Reading;
        Order::Commit { events, launcher }
    }

    fn committed(&mut self) {
        let has_written = self.news_sent > 0 || matches!(self.round, Round::Committing);
        self.news.drain(..take(&mut self.news_sent));
        if matches!(self.round, Round::Committing) {
            self.round = Round::Committed;
        }
        if has_written {
            self.failures = Failures::default();
        }
        if matches!(self.replica, Replica::Reading) {
            self.replica = Replica::Fresh;
        }
    }

    fn read_again(&mut self) {
        match self.replica {
            Replica::Failed(None) => self.replica = Replica::Retrying,
            Replica::Failed(Some(_)) | Replica::Retrying => {}
            Replica::Due | Replica::Reading | Replica::Fresh | Replica::Current => {
                self.replica = Replica::Due
            }
        }
    }

    /// Whatever was being committed waits for another round, which looks at the branch afresh.
    fn roll_back(&mut self) {
        (self.news_sent, self.audited_at) = (0, None);
        if matches!(self.round, Round::Committing) {
            (self.round, self.agreement) = (Round::Idle, None);
        }
    }

    /// Gives up, unless waiting may mend the failure. The legs fly on meanwhile, and their outcomes keep.
    fn after_failure(
        &mut self,
        flight: &Flight,
        (error, shortage): (Error, Option<String>),
    ) -> Vec<Order> {
        let (failures, mut orders) = (&mut self.failures, vec![Order::WakeAfter(POLL)]);
        match (shortage, error.kind()) {
            _ if self.scope != Scope::Fly || self.asked.is_some() => {
                return vec![Order::Exit(Err(error))];
            }
            (Some(shortage), _) if !failures.has_notified => {
                failures.has_notified = true;
                orders.push(Order::Notify(Notice::short_of(flight, &shortage)));
            }
            (Some(_), _) | (None, ErrorKind::Busy) => {}
            (None, ErrorKind::Failed) if failures.unexplained < UNEXPLAINED_RETRIES => {
                failures.unexplained += 1
            }
            (None, _) => return vec![Order::Exit(Err(error))],
        }
        orders.extend(
            (!std::mem::replace(&mut failures.has_warned, true)).then_some(Order::Warn(error)),
        );
        orders
    }
}
