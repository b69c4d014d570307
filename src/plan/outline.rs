//! What every format is read into, and how that becomes a graph.

use std::collections::{BTreeMap, BTreeSet};

use super::{Landed, Options, Setting};
use crate::base::parse::Findings;
use crate::base::ticks::TaskKey;
use crate::base::{limits, text};
use crate::flight::graph::{self, Dag, Edge, Id, Node, Path, Task};
use crate::{Error, Result};

/// Following order through finished work is quadratic at worst.
const MOST_VISITS: usize = 200_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    Open,
    /// The task is not flown, and what waits for it waits for whatever it waited for.
    Finished,
    /// The task is not flown, and nor is what waits for it.
    Deferred,
    /// No work at all: a point at which several steps meet, such as the end of an epic.
    #[default]
    Junction,
}

#[derive(Debug, Default)]
pub struct Step {
    /// What the node's id is made from.
    pub name: String,
    pub state: State,
    pub title: String,
    pub text: String,
    pub done_condition: String,
    pub source: Vec<String>,
    /// The leg's tasks as later nights will know them, and the further boxes that its landing ticks.
    pub tasks: Vec<Task>,
    pub also_ticks: Vec<TaskKey>,
    /// The issue on GitHub that it is.
    pub issue: Option<u64>,
    /// Positions in the outline.
    pub waits_for: Vec<usize>,
}

#[derive(Debug, Default)]
pub struct Outline {
    pub thesis: String,
    pub steps: Vec<Step>,
    /// What every leg is told.
    pub context: String,
    pub notes: Vec<String>,
    /// How many tasks the plan itself has as done.
    pub done: usize,
    /// The open tasks that each earlier flight has landed.
    pub landed: BTreeMap<Id, Vec<String>>,
}

impl Step {
    /// This step, known by `key` and by all of its text.
    pub fn known_as(self, key: &str) -> Self {
        let task = Task::new(
            TaskKey::of(key),
            &paragraphs([&self.title, &self.text, &self.done_condition]),
        );
        Self { tasks: vec![task], ..self }
    }

    pub fn has_landed(&self, landed: &Landed) -> bool {
        !self.tasks.is_empty() && self.tasks.iter().all(|task| landed.flight_of(task).is_some())
    }
}

impl Outline {
    pub fn add(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// One note for all the `items`, if there are any.
    pub fn note_all(&mut self, what: &str, items: impl IntoIterator<Item = impl ToString>) {
        let items: Vec<String> = items.into_iter().map(|it| it.to_string()).collect();
        if !items.is_empty() {
            self.note(format!("{what}: {}", items.join(", ")));
        }
    }

    /// Makes the open steps of each layer wait for those of the layer before.
    pub fn order(&mut self, layers: impl IntoIterator<Item = Vec<usize>>) {
        let mut before = None;
        for mut layer in layers {
            layer.retain(|at| self.steps[*at].state == State::Open);
            if !layer.is_empty() {
                layer.iter().for_each(|at| self.steps[*at].waits_for.extend(before));
                before = Some(self.add(Step { waits_for: layer, ..Step::default() }));
            }
        }
    }

    fn leave_out_landed(&mut self, landed: &Landed) {
        for step in
            self.steps.iter_mut().filter(|it| it.state == State::Open && it.has_landed(landed))
        {
            step.state = State::Finished;
            let flight = landed.flight_of(&step.tasks[0]).cloned().unwrap_or_default();
            self.landed.entry(flight).or_default().extend(step.source.first().cloned());
        }
        for (flight, tasks) in std::mem::take(&mut self.landed) {
            self.note(format!(
                "left out, because the flight {flight} has them already: {}",
                text::list(tasks)
            ));
        }
    }

    /// Defers whatever waits for deferred work.
    pub fn hold_back(&mut self) {
        let held = self.spread(State::Deferred, |it| matches!(it, State::Open | State::Junction));
        let mut names = Vec::new();
        for (step, _) in self.steps.iter_mut().zip(held).filter(|(_, is_held)| *is_held) {
            if std::mem::replace(&mut step.state, State::Deferred) == State::Open {
                names.extend(step.source.first().cloned());
            }
        }
        self.note_all("left out, because they wait for deferred work", names);
    }

    /// Marks the steps in the state `from`, and those that wait for one by way of steps that it `enters`.
    fn spread(&self, from: State, enters: impl Fn(State) -> bool) -> Vec<bool> {
        let mut waiting = vec![Vec::new(); self.steps.len()];
        for (at, step) in self.steps.iter().enumerate().filter(|(_, step)| enters(step.state)) {
            step.waits_for.iter().for_each(|before| waiting[*before].push(at));
        }
        let mut marked: Vec<bool> = self.steps.iter().map(|step| step.state == from).collect();
        let mut next: Vec<usize> = (0..marked.len()).filter(|at| marked[*at]).collect();
        while let Some(at) = next.pop() {
            next.extend(
                waiting[at].iter().filter(|it| !std::mem::replace(&mut marked[**it], true)),
            );
        }
        marked
    }

    /// For each open step, the open steps that it waits for directly or through ones that are not flown.
    fn edges(&self, open: &[usize]) -> Result<Vec<(usize, usize)>> {
        let leads_to_open = self.spread(State::Open, |it| it != State::Open);
        let (mut edges, mut seen_by, mut visits) = (Vec::new(), vec![None; self.steps.len()], 0);
        for &at in open {
            let (mut next, first) = (self.steps[at].waits_for.clone(), edges.len());
            while let Some(before) = next.pop() {
                visits += 1;
                if !leads_to_open[before] || seen_by[before].replace(at) == Some(at) {
                    continue;
                }
                match self.steps[before].state {
                    State::Open => edges.push((before, at)),
                    _ => next.extend(&self.steps[before].waits_for),
                }
            }
            edges[first..].sort_unstable();
            if edges.len() > limits::PLAN_EDGES || visits > MOST_VISITS {
                let most = limits::PLAN_EDGES;
                return Err(Error::input(format!("its order takes more than {most} edges"))
                    .hint("split the plan"));
            }
        }
        Ok(edges)
    }

    /// With nothing open, the graph has no node.
    pub fn into_graph(
        mut self,
        options: &Options,
        setting: &Setting,
    ) -> Result<(Dag, Vec<String>)> {
        self.leave_out_landed(&setting.landed);
        self.hold_back();
        let open: Vec<usize> =
            (0..self.steps.len()).filter(|at| self.steps[*at].state == State::Open).collect();
        if open.len() > limits::GRAPH_NODES {
            let most = limits::GRAPH_NODES;
            return Err(Error::input(format!("it has more than the limit of {most} nodes"))
                .hint("split the plan"));
        }
        let mut taken = Taken {
            ids: setting.taken_ids.iter().map(|id| id.as_str().to_lowercase()).collect(),
            ..Taken::default()
        };
        let ids: BTreeMap<usize, Id> =
            open.iter().map(|at| (*at, taken.id_for(&self.steps[*at].name))).collect();
        let edges = self.edges(&open)?.into_iter();
        let edges = edges.map(|(from, to)| Edge(ids[&from].clone(), ids[&to].clone())).collect();
        let pointers = setting.pointers();
        let node = |(at, id): (&usize, &Id)| {
            let step = std::mem::take(&mut self.steps[*at]);
            let title = Some(text::one_line(&step.title)).filter(|title| !title.is_empty());
            Node {
                id: id.clone(),
                description: paragraphs([&title.unwrap_or(id.to_string()), &step.text, &pointers]),
                done_condition: Some(step.done_condition).filter(|it| !it.trim().is_empty()),
                source: step.source,
                tasks: step.tasks,
                also_ticks: step.also_ticks,
                closes: step.issue,
                ..Node::default()
            }
        };
        let nodes = ids.iter().map(node).collect();
        let thesis = Some(self.thesis.trim().to_owned()).filter(|thesis| !thesis.is_empty());
        let path = Path {
            id: "main".into(),
            thesis: thesis.or_else(|| setting.thesis()),
            nodes: ids.into_values().collect(),
            edges,
            ..Path::default()
        };
        let context = text::first(&self.context, limits::CONTEXT_CHARS).to_owned();
        if context.len() < self.context.len() {
            self.note(format!(
                "each leg is told only the first {} characters of what is around the tasks",
                limits::CONTEXT_CHARS
            ));
        }
        let dag = options.over(Dag {
            plan: setting.file.clone(),
            context: Some(context).filter(|it| !it.trim().is_empty()),
            nodes,
            paths: vec![path],
            ..Dag::default()
        });
        let mut findings = Findings::default();
        if !dag.nodes.is_empty() {
            graph::check(&dag, &mut findings);
        }
        match findings.faults.as_slice() {
            [] => Ok((dag, self.notes)),
            cycles if cycles.iter().all(|fault| fault.place == "paths[0]") => {
                let cycles: Vec<&str> = cycles.iter().map(|it| it.problem.as_str()).collect();
                Err(Error::input(format!("its order has {}", cycles.join("\n  and ")))
                    .hint("each waits for the one before it, perhaps through finished work; remove one dependency"))
            }
            _ => findings.check("the graph").map(|()| (dag, self.notes)),
        }
    }
}

impl Setting {
    /// For a plan with no title. OpenSpec has only the folder's name, such as `add-dark-mode`.
    fn thesis(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        let folder = file.strip_suffix("/tasks.md").and_then(|it| it.rsplit('/').next());
        let words = folder.filter(|it| it.contains('-')).map(|it| it.replace('-', " "));
        Some(words.map_or(format!("Carry out {file}"), |words| {
            let first = text::first(&words, 1);
            first.to_uppercase() + &words[first.len()..]
        }))
    }

    /// Tells a leg where the rest of the plan is.
    fn pointers(&self) -> String {
        let Some(file) = &self.file else { return String::new() };
        let beside = match self.documents.as_slice() {
            [] => String::new(),
            documents => format!(" For background, read {}.", documents.join(", ")),
        };
        format!(
            "This is one part of the plan in {file}. Do only this part, and do not change that file: its tasks are ticked for you.{beside}"
        )
    }
}

/// The texts that are not blank, with a blank line between them.
pub fn paragraphs(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut all = String::new();
    for text in texts.into_iter().filter(|text| !text.as_ref().trim().is_empty()) {
        all.push_str(if all.is_empty() { "" } else { "\n\n" });
        all.push_str(text.as_ref().trim_start_matches('\n').trim_end());
    }
    all
}

/// The ids that have been given out, in lower case, and the last number that each name has had.
#[derive(Default)]
struct Taken {
    ids: BTreeSet<String>,
    numbers: BTreeMap<String, usize>,
}

impl Taken {
    /// `name`, as a legal id that no other node has.
    fn id_for(&mut self, name: &str) -> Id {
        let words = name.split(|c: char| !c.is_alphanumeric() && !"._".contains(c));
        let name = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        let name = text::first(&name, 40).trim_matches(['.', '-']);
        let name = if graph::id_problem(name).is_some() { "task" } else { name };
        let mut id = name.to_owned();
        while !self.ids.insert(id.to_lowercase()) {
            let number = self.numbers.entry(name.to_lowercase()).or_insert(1);
            *number += 1;
            id = format!("{name}-{number}");
        }
        id.as_str().into()
    }
}
