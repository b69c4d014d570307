//! What is under way for each node: starting it, metering it, stopping it and retiring it.

use super::{Dispatcher, Order, Replica, Request, Scope};
use crate::flight::attempt::{Arrival, AttemptKey, Entry, FINAL_CHECK, Job, Place};
use crate::flight::event::{FlightEvent, Pause, Wait};
use crate::flight::graph::{Id, Ix};
use crate::flight::schedule::next::PendingEffect;
use crate::flight::schedule::queue;
use crate::flight::schedule::spending::Caps;
use crate::flight::state::phase::{NodeStatus, Phase, Stage};
use crate::flight::{Flight, Status};
use crate::git::facts::{BranchName, CommitId};
use crate::worker::{Usage, Usd};
use crate::{Digest, Timestamp};

/// Take up an attempt at `entry`.
#[derive(Debug)]
pub struct Start {
    pub job: Job,
    pub entry: Entry,
    pub is_stalled: bool,
}

/// Clear up after a run whose outcome is in the journal.
#[derive(Debug)]
pub struct Retirement {
    pub node: Id,
    pub folder: AttemptKey,
    /// The folders that the attempt has no more use for.
    pub released: Vec<Place>,
    /// Whether the attempt is over, so that all of its traces go.
    pub is_over: bool,
    pub is_done: bool,
    /// The branch that its landing took its work from.
    pub delivered: Option<BranchName>,
}

#[derive(Debug)]
pub(super) struct Run {
    effect: PendingEffect,
    attempt: u32,
    launch: u64,
    folder: AttemptKey,
    delivered: Option<BranchName>,
    state: State,
    is_stopped: bool,
    /// Whether an agent on this machine does it.
    has_agent: bool,
    has_turn: bool,
    awaits_turn: bool,
    /// What the run's landing is judged by.
    rules: Option<Digest>,
    bill: Bill,
}

#[derive(Debug)]
enum State {
    Running,
    Ended(Vec<FlightEvent>),
    /// The run's outcome is part of the present round.
    Recording(Vec<FlightEvent>),
    Tidying,
    /// The run is over, and is remembered so that no launch is made twice.
    Idle,
}

/// What a run has spent that the journal does not have yet.
#[derive(Debug, Default)]
struct Bill {
    spent: Usage,
    /// The share of an agent that stops by itself, and names no cost until it ends.
    own_limit: Option<Usd>,
    /// Whether other legs wait to hear that its agent has had an answer.
    is_probe: bool,
    is_interrupted: bool,
}

impl Run {
    fn of(job: &Job, effect: PendingEffect, entry: &Entry) -> Self {
        let arrival = if let Entry::Land(arrival) = entry { Some(arrival) } else { None };
        Self {
            effect,
            attempt: job.packet.attempt,
            launch: job.launch,
            folder: job.folder.clone(),
            delivered: arrival.and_then(|it| it.delivery.branch.clone()),
            state: State::Running,
            is_stopped: false,
            has_agent: effect == PendingEffect::Review
                || effect == PendingEffect::Work
                    && job.packet.node.needs_agent()
                    && job.pool.is_none(),
            has_turn: arrival.is_some_and(|it| !it.is_guess),
            awaits_turn: false,
            rules: None,
            bill: Bill::default(),
        }
    }

    pub fn is_idle(&self) -> bool {
        matches!(self.state, State::Idle)
    }

    pub fn end(&mut self, events: Vec<FlightEvent>) {
        if matches!(self.state, State::Running) {
            self.state = State::Ended(events);
        }
    }

    fn stop(&mut self, node: &Id) -> Option<Order> {
        (!std::mem::replace(&mut self.is_stopped, true)).then(|| Order::Stop(node.clone()))
    }

    fn interrupt(&mut self, node: &Id, cause: Wait) -> Option<Order> {
        (!std::mem::replace(&mut self.bill.is_interrupted, true))
            .then(|| Order::Interrupt(node.clone(), cause))
    }

    pub fn await_turn(&mut self) {
        self.awaits_turn = true;
    }

    pub fn let_go(&mut self) {
        (self.state, self.bill) = (State::Idle, Bill::default());
    }
}

impl Dispatcher {
    /// Takes up node `ix` at an entry that no state calls for, such as a conductor's report.
    pub fn take_up(&mut self, flight: &Flight, ix: Ix, entry: Entry) -> Order {
        self.start(flight, ix, PendingEffect::Work, entry, self.tip(flight).cloned())
    }

    /// Starts each effect that should be under way and is not, and stops those that should not be.
    pub(super) fn dispatch(&mut self, flight: &Flight, now: Timestamp) -> Vec<Order> {
        let has_ended = flight.status() == Status::Abandoned;
        let is_morning = self.scope == Scope::Fly && flight.paused == Some(Pause::Morning);
        let is_stopping = has_ended || is_morning || self.asked >= Some(Request::Stop);
        let is_audited = self.audited_at == Some(flight.version);
        let (mut orders, mut line) = (Vec::new(), Vec::new());
        for (ix, effect) in flight.pending_effects().into_iter().chain(self.fresh_claims(flight)) {
            let run = self.runs.get(flight.route().id(ix));
            if effect == PendingEffect::Land {
                let is_free = run.is_none_or(|run| {
                    run.is_idle() || run.effect == effect && !matches!(run.state, State::Tidying)
                });
                line.extend(
                    (is_free && (flight.is_called_off(ix) || !is_stopping))
                        .then(|| flight.route().id(ix).clone()),
                );
            } else if run.is_none_or(Run::is_idle)
                && let Some(entry) = self.entry_for(flight, ix, effect, is_stopping)
                // A running leg is adopted at once, so that no cap or timeout waits for git.
                && (is_audited || matches!(entry, Entry::Follow(_)))
            {
                orders.push(self.start(flight, ix, effect, entry, self.tip(flight).cloned()));
            }
        }
        if is_audited {
            orders.extend(self.line_up(flight, line, now));
            orders.extend((!is_stopping).then(|| self.final_check(flight)).flatten());
        }
        if is_morning && !has_ended && self.asked < Some(Request::Stop) {
            orders.extend(self.end_the_night());
        } else if is_stopping {
            orders.extend(self.stop_all());
        }
        orders.extend(self.heed_people(flight));
        orders.extend(self.enforce_caps());
        orders
    }

    /// Stops the runs of the legs that are dropped, and interrupts the agents for which a note has come.
    fn heed_people(&mut self, flight: &Flight) -> Vec<Order> {
        let running = self.runs.iter_mut().filter(|(_, run)| matches!(run.state, State::Running));
        let heed = |(node, run): (&Id, &mut Run)| {
            let has_note = || flight.histories.get(node).is_some_and(|it| it.has_unheard_note);
            if flight.is_dropped(node) {
                run.stop(node)
            } else if run.has_agent && run.effect == PendingEffect::Work && has_note() {
                run.interrupt(node, Wait::Note)
            } else {
                None
            }
        };
        running.filter_map(heed).collect()
    }

    fn final_check(&mut self, flight: &Flight) -> Option<Order> {
        let is_due =
            flight.owes_final_check() && flight.is_open() && !self.runs.contains_key(FINAL_CHECK);
        let job = Job::for_final_check(flight, self.tip(flight).filter(|_| is_due)?);
        let entry = Entry::Land(Arrival { is_final: true, ..Arrival::default() });
        self.runs.insert(FINAL_CHECK.into(), Run::of(&job, PendingEffect::Land, &entry));
        Some(Order::Start(Box::new(Start { job, entry, is_stalled: false })))
    }

    /// The nodes that this driver has claimed for a conductor, and whose folders it has to make.
    fn fresh_claims(&self, flight: &Flight) -> Vec<(Ix, PendingEffect)> {
        let is_fresh = |ix| {
            self.scope == Scope::Conduct && flight.ended.is_none() && self.is_unlaunched(flight, ix)
        };
        let claimed =
            flight.stages().filter(|(ix, stage)| **stage == Stage::Claimed && is_fresh(*ix));
        claimed.map(|(ix, _)| (ix, PendingEffect::Work)).collect()
    }

    /// Only a launch that this driver committed is made, and only once.
    fn is_unlaunched(&self, flight: &Flight, ix: Ix) -> bool {
        let launch = flight.history(ix).launch;
        launch > self.began_at
            && self.runs.get(flight.route().id(ix)).is_none_or(|run| run.launch != launch)
    }

    /// Where to take up an effect, if it is within the scope.
    fn entry_for(
        &self,
        flight: &Flight,
        ix: Ix,
        effect: PendingEffect,
        is_stopping: bool,
    ) -> Option<Entry> {
        let (node, has_ended) = (flight.node(ix), flight.is_called_off(ix));
        let Phase::Running(stage) = flight.board[ix].clone() else { return None };
        let is_ours = match self.scope {
            Scope::Fly | Scope::Stop => true,
            Scope::Conduct => node.is_expensive() || stage == Stage::Claimed,
            Scope::Land => false,
        };
        match stage {
            // A reviewer that an earlier driver started is taken up once, to be stopped.
            Stage::Delivered(delivery) if effect == PendingEffect::Review => {
                let is_inherited = self.scope == Scope::Stop && !self.runs.contains_key(&node.id);
                (!is_stopping || is_inherited).then_some(Entry::Review(delivery))
            }
            _ if !is_ours && !has_ended => None,
            Stage::Deferred { delivery: Some(delivery), .. } => Some(Entry::Land(Arrival {
                delivery,
                is_last_chance: has_ended,
                ..Arrival::default()
            })),
            Stage::Claimed if !has_ended => Some(Entry::Prepare),
            _ if self.is_unlaunched(flight, ix) && !has_ended => Some(Entry::Launch),
            stage => Some(Entry::Follow(stage)),
        }
    }

    /// Carries out the landing queue's plan for the delivered legs in `line`.
    fn line_up(&mut self, flight: &Flight, mut line: Vec<Id>, now: Timestamp) -> Vec<Order> {
        let landed = self.agreement.as_ref().map(|it| it.landed.clone()).unwrap_or_default();
        // A landing that an earlier driver made goes on the record before any that follows it.
        line.sort_by_key(|node| !landed.contains_key(node));
        let (tip, mut orders) = (self.tip(flight).cloned().unwrap_or_default(), Vec::new());
        for order in self.queue.plan(&line, &tip, flight.landing_width(), now) {
            match order {
                queue::Order::Begin { node, base, has_turn, earlier_turns, waited_secs } => {
                    let found =
                        flight.route().find(&node).and_then(|ix| Some((ix, flight.delivery(ix)?)));
                    let Some((ix, delivery)) = found else { continue };
                    let mut delivery = Box::new(delivery.clone());
                    delivery.work.waited_secs = waited_secs;
                    let arrival = Arrival {
                        delivery,
                        landed: landed.get(&node).cloned(),
                        is_guess: !has_turn,
                        tries: earlier_turns,
                        is_last_chance: flight.is_called_off(ix),
                        ..Arrival::default()
                    };
                    orders.push(self.start(
                        flight,
                        ix,
                        PendingEffect::Land,
                        Entry::Land(arrival),
                        Some(base),
                    ));
                }
                queue::Order::GiveTurn(node) => {
                    self.runs.get_mut(&node).into_iter().for_each(|run| run.has_turn = true)
                }
                queue::Order::Cancel(node) => orders.push(Order::Stop(node)),
            }
        }
        let is_live = |run: &Run| matches!(run.state, State::Running) && !run.is_stopped;
        for (node, run) in
            self.runs.iter_mut().filter(|(_, run)| run.rules.is_some() && is_live(run))
        {
            if run.rules != flight.route().find(node).map(|ix| flight.rules_for(ix)) {
                // The run begins again once it has stopped.
                run.is_stopped = true;
                orders.push(Order::Stop(node.clone()));
            } else if matches!(self.replica, Replica::Fresh)
                && run.has_turn
                && std::mem::take(&mut run.awaits_turn)
            {
                // The journal has just been read, so no redaction or amendment can have overtaken it.
                orders.push(Order::GiveTurn(node.clone(), flight.checks.green.clone()));
            }
        }
        orders
    }

    fn start(
        &mut self,
        flight: &Flight,
        ix: Ix,
        effect: PendingEffect,
        entry: Entry,
        tip: Option<CommitId>,
    ) -> Order {
        let job = Job::of(flight, ix, tip.as_ref());
        let limits_itself = flight.agent_at(ix).is_some_and(|agent| agent.limits_its_cost());
        let bill = match effect {
            PendingEffect::Land => Bill::default(),
            // A pool's worker holds it to its share.
            PendingEffect::Work if job.pool.is_some() => {
                Bill { spent: job.share.in_full(), ..Bill::default() }
            }
            PendingEffect::Work | PendingEffect::Review => Bill {
                own_limit: job.share.microusd.filter(|_| limits_itself),
                is_probe: job.is_probe,
                ..Bill::default()
            },
        };
        let rules = matches!(entry, Entry::Land(_)).then(|| flight.rules_for(ix));
        let run = Run { bill, rules, ..Run::of(&job, effect, &entry) };
        self.runs.insert(job.packet.node.id.clone(), run);
        let is_stalled =
            matches!(&flight.board[ix], Phase::Running(it) if it.stalled_since().is_some());
        Order::Start(Box::new(Start { job, entry, is_stalled }))
    }

    pub(super) fn stop_all(&mut self) -> Vec<Order> {
        let running = self.runs.iter_mut().filter(|(_, run)| matches!(run.state, State::Running));
        running.filter_map(|(node, run)| run.stop(node)).collect()
    }

    /// An agent keeps its folder and its session for later. Anything else is stopped.
    fn end_the_night(&mut self) -> Vec<Order> {
        let running = self.runs.iter_mut().filter(|(_, run)| matches!(run.state, State::Running));
        let end = |(node, run): (&Id, &mut Run)| match run.has_agent {
            true => run.interrupt(node, Wait::Morning),
            false => run.stop(node),
        };
        running.filter_map(end).collect()
    }

    pub(super) fn meter(&mut self, node: &Id, spent: Usage) -> Vec<Order> {
        let Some(run) = self.runs.get_mut(node) else { return Vec::new() };
        run.bill.spent = spent;
        if spent.tokens > 0 && std::mem::take(&mut run.bill.is_probe) {
            self.news
                .push(FlightEvent::WorkerAnswered { node: node.clone(), attempt: run.attempt });
        }
        self.enforce_caps()
    }

    /// Interrupts the agents once a cap is reached. One that limits its own cost can use all of its share.
    fn enforce_caps(&mut self) -> Vec<Order> {
        let left = self.left;
        if left == Caps::default() {
            return Vec::new();
        }
        let rest = self.runs.values().fold(left, |rest, Run { bill, .. }| {
            let microusd = bill.spent.microusd.max(bill.own_limit.unwrap_or_default());
            rest.less(Usage { microusd, ..bill.spent })
        });
        let mut orders = Vec::new();
        for (node, Run { bill, state, effect, .. }) in &mut self.runs {
            let microusd = if bill.own_limit.is_some() { left.microusd } else { rest.microusd };
            let spends = matches!(state, State::Running) && *effect != PendingEffect::Land;
            if spends && !bill.is_interrupted && (Caps { microusd, ..rest }).is_used_up() {
                bill.is_interrupted = true;
                orders.push(Order::Interrupt(node.clone(), Wait::Cap));
            }
        }
        orders
    }

    /// Makes the runs that have ended part of the round that begins, and says whether it has any.
    pub(super) fn take_outcomes(&mut self) -> bool {
        for run in self.runs.values_mut() {
            let State::Ended(events) = &mut run.state else { continue };
            for event in &*events {
                // A landing on the tip that agreed makes a tip that agrees.
                if let (FlightEvent::LegDone { node, commit, .. }, Some(agreement)) =
                    (event, &mut self.agreement)
                    && agreement.landed.remove(node).is_none()
                    && let Some(commit) = commit
                {
                    agreement.tip.clone_from(commit);
                }
            }
            run.state = State::Recording(std::mem::take(events));
        }
        self.runs.values().any(|run| matches!(run.state, State::Recording(_)))
    }

    pub(super) fn outcomes(&self) -> impl Iterator<Item = &FlightEvent> {
        self.runs.values().flat_map(|run| match &run.state {
            State::Recording(events) => &events[..],
            State::Running | State::Ended(_) | State::Tidying | State::Idle => &[],
        })
    }

    /// Retires the runs whose outcomes have just been committed.
    pub(super) fn retire(&mut self, flight: &Flight) -> Vec<Order> {
        let mut orders = Vec::new();
        for (node, run) in
            self.runs.iter_mut().filter(|(_, run)| matches!(run.state, State::Recording(_)))
        {
            let ix =
                flight.route().find(node).filter(|ix| flight.history(*ix).attempt == run.attempt);
            let status = ix.map(|ix| flight.board[ix].status());
            let is_over = status != Some(NodeStatus::Running);
            self.queue.end_round(node, !is_over);
            let is_released = |place: &Place| match place {
                _ if is_over => true,
                Place::Work => ix.is_some_and(|ix| flight.delivery(ix).is_some()),
                Place::Review => !ix.is_some_and(|ix| flight.awaits_review(ix)),
                Place::Check | Place::OldTests | Place::OldCode | Place::OlderTests => false,
            };
            (run.state, run.bill) =
                (if is_over { State::Tidying } else { State::Idle }, Bill::default());
            orders.push(Order::Retire(Retirement {
                node: node.clone(),
                folder: run.folder.clone(),
                released: Place::ALL.into_iter().filter(is_released).collect(),
                is_over,
                is_done: status == Some(NodeStatus::Done),
                delivered: run.delivered.take(),
            }));
        }
        orders
    }

    /// The node's next attempt may need the names of its folders, and can start only now.
    pub(super) fn tidied(&mut self, node: &Id) {
        if self.runs.get(node).is_some_and(|run| matches!(run.state, State::Tidying)) {
            self.runs.remove(node);
        }
    }
}
