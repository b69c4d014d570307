//! Flies a path with no effects, by the same rules as a real flight.

pub mod drill;
pub mod dry_run;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use serde::Serialize;

use self::dry_run::DryRun;
use super::event::{Answer, Decision, FlightEvent, Receipt, Rehearsed};
use super::graph::{Dag, Id, Ix};
use super::schedule::next::Launcher;
use super::state::Status;
use super::state::settings::Settings;
use crate::Result;

/// The bound on a rehearsal: so many routes, and so many nodes over all of them.
const ROUTES: usize = 64;
const NODE_VISITS: usize = 500_000;

#[derive(Debug, Serialize)]
pub struct Rehearsal {
    /// The routes that were flown. Together they take every option of every gate, unless some are `untried`.
    pub routes: Vec<Flown>,
    /// How many options were left when the rehearsal reached its bound.
    pub untried: usize,
    /// The most waves, and the widest wave, of any route.
    pub waves: u32,
    pub width: usize,
}

/// One way that the flight could go.
#[derive(Debug, Serialize)]
pub struct Flown {
    pub picks: Vec<Pick>,
    pub waves: Vec<Vec<Id>>,
    /// Each point at which the flight would return `NEEDS_INPUT`.
    pub stops: Vec<Stop>,
    pub status: Status,
}

#[derive(Debug, Serialize)]
pub struct Pick {
    pub gate: Id,
    pub pick: String,
}

#[derive(Debug, Serialize)]
pub struct Stop {
    pub after_wave: u32,
    pub gates: Vec<Id>,
}

/// An option for each of some gates, by its position.
type Picks = BTreeMap<Ix, usize>;

impl Rehearsal {
    pub fn of(dag: &Arc<Dag>, path: &Id) -> Result<Self> {
        dag.path(path.as_str())?;
        let start = DryRun::new(dag, path)?;
        let route = Arc::clone(&start.flight.board.route);
        let most_routes = (NODE_VISITS / route.len().max(1)).clamp(1, ROUTES);
        let (mut routes, mut tried) = (Vec::new(), BTreeSet::new());
        // An option still to try, with earlier picks that are known to reach its gate.
        let mut leads: VecDeque<(Rc<Picks>, Ix, usize)> = VecDeque::new();
        let mut forced = Some(Picks::new());
        while let Some(picks) = forced.take().filter(|_| routes.len() < most_routes) {
            let (flown, taken) = start.clone().fly(&picks, &tried);
            tried.extend(taken.iter().map(|(gate, option)| (*gate, *option)));
            let taken = Rc::new(taken);
            for gate in taken.keys() {
                let others = (0..route.node(*gate).options().len())
                    .filter(|option| !tried.contains(&(*gate, *option)));
                leads.extend(others.map(|option| (Rc::clone(&taken), *gate, option)));
            }
            routes.push(flown);
            leads.retain(|(_, gate, option)| !tried.contains(&(*gate, *option)));
            forced = leads.front().map(|(taken, gate, option)| {
                let above = route.ancestors(*gate);
                let reaching = taken.iter().filter(|(earlier, _)| above.contains(earlier));
                reaching.map(|(gate, option)| (*gate, *option)).chain([(*gate, *option)]).collect()
            });
        }
        let untried =
            leads.iter().map(|(_, gate, option)| (gate, option)).collect::<BTreeSet<_>>().len();
        let waves = routes.iter().map(|flown| flown.waves.len() as u32).max().unwrap_or(0);
        let width = routes.iter().flat_map(|flown| &flown.waves).map(Vec::len).max().unwrap_or(0);
        Ok(Self { routes, untried, waves, width })
    }

    /// The most attempts that any route could take before it needs a person, if every repair is used.
    pub fn most_attempts(&self, dag: &Dag, settings: &Settings) -> u64 {
        let repairs: BTreeMap<&Id, u32> =
            dag.nodes.iter().map(|it| (&it.id, settings.repairs_for(dag, it))).collect();
        let attempts =
            |flown: &Flown| flown.waves.iter().flatten().map(|id| 1 + u64::from(repairs[id])).sum();
        self.routes.iter().map(attempts).max().unwrap_or(0)
    }

    pub fn record(&self) -> Rehearsed {
        Rehearsed { routes: self.routes.len(), waves: self.waves, width: self.width }
    }
}

impl DryRun {
    /// Flies to the end. A gate takes its `forced` option, or else one that has not been `tried`.
    fn fly(mut self, forced: &Picks, tried: &BTreeSet<(Ix, usize)>) -> (Flown, Picks) {
        let route = Arc::clone(&self.flight.board.route);
        let (mut taken, mut picks, mut stops, mut parked) =
            (Picks::new(), Vec::new(), Vec::new(), Vec::new());
        let mut choose = |gate: Ix| {
            let options = route.node(gate).options();
            // Abandoning comes last, since it hides everything after it.
            let best = (0..options.len())
                .min_by_key(|at| (options[*at].abandons(), tried.contains(&(gate, *at))));
            let at = forced.get(&gate).copied().or(best).unwrap_or(0);
            taken.insert(gate, at);
            &options[at]
        };
        let mut decide = |gate: Ix, label: &str| {
            picks.push(Pick { gate: route.id(gate).clone(), pick: label.to_owned() });
            Decision { pick: label.to_owned(), ..Decision::default() }
        };
        loop {
            self.advance(Launcher::Conductor);
            let running: Vec<Ix> = self.flight.board.running().collect();
            for &ix in &running {
                let (node, attempt, receipt) = (route.id(ix).clone(), 1, Receipt::default());
                let event = match route.node(ix).gate.as_ref().map(|_| choose(ix)) {
                    None => dry_run::done(node, attempt),
                    Some(option) if route.node(ix).is_expensive() || option.abandons() => {
                        parked.push((ix, option));
                        dry_run::parked(node, attempt)
                    }
                    Some(option) => FlightEvent::GateDecided {
                        node,
                        attempt,
                        decision: decide(ix, &option.label),
                        receipt,
                    },
                };
                self.play(event);
            }
            if running.is_empty() {
                if parked.is_empty() {
                    break;
                }
                let gates = parked.iter().map(|(gate, _)| route.id(*gate).clone()).collect();
                stops.push(Stop { after_wave: self.flight.board.closed_waves(), gates });
                for (gate, option) in std::mem::take(&mut parked) {
                    self.play(FlightEvent::GateAnswered(Answer::new(
                        route.id(gate).clone(),
                        decide(gate, &option.label),
                    )));
                }
            }
        }
        let members = |wave: &super::state::board::Wave| {
            wave.members.iter().map(|(id, _)| id.clone()).collect()
        };
        let waves = self.flight.board.waves().iter().map(members).collect();
        (Flown { picks, waves, stops, status: self.flight.status() }, taken)
    }
}
