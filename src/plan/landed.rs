//! The tasks that earlier nights have landed, so that none is flown twice.

use std::collections::{BTreeMap, BTreeSet};

use super::wording::words;
use crate::flight::Flight;
use crate::flight::graph::{Id, Task};

/// How many landed tasks that the plan has lost are compared with each open one.
const MOST_LOST: usize = 50;

#[derive(Debug, Default)]
pub struct Landed {
    /// Each task and its flight, by the task's title.
    tasks: BTreeMap<String, Vec<(Task, Id)>>,
}

impl Landed {
    pub fn of<'a>(flights: impl Iterator<Item = &'a Flight>) -> Self {
        let mut landed = Self::default();
        for flight in flights {
            let legs = flight.route().nodes().filter(|ix| flight.has_landed(*ix));
            legs.flat_map(|ix| &flight.node(ix).tasks)
                .for_each(|task| landed.add(task, &flight.name));
        }
        landed
    }

    pub fn add(&mut self, task: &Task, flight: &Id) {
        self.tasks.entry(task.key.title.clone()).or_default().push((task.clone(), flight.clone()));
    }

    /// The flight that has landed this very text.
    pub fn flight_of(&self, task: &Task) -> Option<&Id> {
        self.versions_of(task).find(|(landed, _)| landed.text == task.text).map(|it| &it.1)
    }

    /// The titles of the `open` tasks that landed with another text. `present` are all the plan's titles.
    pub(super) fn changed<'a>(
        &self,
        open: impl Iterator<Item = &'a Task>,
        present: Option<&BTreeSet<String>>,
    ) -> Vec<&'a str> {
        let set_of = |title: &str| BTreeSet::from_iter(words(title));
        let lost = self
            .tasks
            .keys()
            .filter(|title| present.is_some_and(|it| !it.contains(*title)))
            .take(MOST_LOST);
        let lost = Vec::from_iter(lost.map(|title| set_of(title)));
        let was_reworded = |task: &Task| {
            let now = set_of(&task.key.title);
            lost.iter().any(|then| then.intersection(&now).count() * 2 >= then.union(&now).count())
        };
        let changed = open.filter(|task| {
            self.versions_of(task).next().is_some() || !lost.is_empty() && was_reworded(task)
        });
        changed.map(|task| task.key.title.as_str()).collect()
    }

    fn versions_of(&self, task: &Task) -> impl Iterator<Item = &(Task, Id)> {
        let namesakes = self.tasks.get(&task.key.title).into_iter().flatten();
        let key = task.key.clone();
        namesakes.filter(move |(landed, _)| landed.key.matches(&key))
    }
}
