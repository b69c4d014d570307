//! What one night is to fly: the open work of a plan, less what earlier nights have landed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Imported, Landed, Options, Setting, file, issues, json, wording};
use crate::base::error::require;
use crate::base::{limits, text, ticks};
use crate::flight::Flight;
use crate::flight::Status;
use crate::flight::event::FailureKind;
use crate::flight::graph::{self, Dag, Edge, Id, Ix, Route};
use crate::flight::live::{self, Fate, Flights, Handle, branch_name};
use crate::flight::state::phase::NodeStatus;
use crate::git::Repository;
use crate::git::facts::CommitId;
use crate::system::input;
use crate::{Error, Result};

pub enum Source {
    /// A plan, or a graph.
    File(PathBuf),
    Sentence(String),
    Issues {
        numbers: Vec<u64>,
        labels: Vec<String>,
    },
}

/// What a person has asked for.
pub struct Wish {
    pub source: Source,
    pub name: Option<String>,
    pub options: Options,
}

pub enum Start<'a> {
    /// A new flight, from `HEAD` or from `base`. It takes over what a merged flight has left open.
    New { base: Option<CommitId>, after: Option<Box<Handle<'a>>> },
    /// Last night's flight is not merged, so tonight's legs join it.
    OnTop(Box<Handle<'a>>),
}

pub struct Night<'a> {
    pub graph: Arc<Dag>,
    pub path: Id,
    /// Tonight's legs, in order.
    pub legs: Vec<Id>,
    /// The legs among those that failed last time.
    pub retries: Vec<Id>,
    pub notes: Vec<String>,
    pub start: Start<'a>,
}

/// Gives the graph of the open work in a setting.
type Reader<'a> = Box<dyn Fn(&Setting) -> Result<Imported> + 'a>;

impl Source {
    /// One word is a file's name, so that a typing mistake is never flown as a task.
    pub fn of(argument: &str) -> Self {
        let words = Vec::from_iter(argument.split_whitespace());
        let is_plan = |word: &str| {
            [".md", ".json", ".jsonl"].iter().any(|it| word.ends_with(it))
                && !Path::new(word).exists()
        };
        match words[..] {
            _ if Path::new(argument).exists() => Self::File(argument.into()),
            [] | [_] => Self::File(argument.into()),
            [_, last] if is_plan(last) => Self::File(argument.into()),
            _ => Self::Sentence(argument.into()),
        }
    }
}

impl<'a> Night<'a> {
    /// How often a night's leg may mend itself. The screen says so, and a person consents to it.
    pub const REPAIRS: u32 = 2;

    /// Works out a night, and starts nothing. A graph with several paths is left to `choose_path`.
    pub fn plan(
        flights: &Flights<'a>,
        wish: &Wish,
        choose_path: impl Fn(&Arc<Dag>) -> Result<Id>,
    ) -> Result<Self> {
        let Wish { source, name, options } = wish;
        if name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("main")) {
            return Err(Error::input("a night is never called main, like your own branch")
                .hint("give --name another name"));
        }
        let mut setting = Setting::default();
        let (read, stem): (Reader<'_>, _) = match source {
            Source::Sentence(sentence) => (
                Box::new(|it| issues::of_sentence(sentence).imported(options, it)),
                Some(wording::name_for(sentence)),
            ),
            Source::Issues { numbers, labels } => {
                let found = live::issues(&flights.workspace, numbers, labels)?;
                let words = Vec::from_iter(
                    labels.iter().cloned().chain(numbers.iter().take(3).map(u64::to_string)),
                );
                let stem = format!(
                    "{}-{}",
                    if found.len() == 1 && labels.is_empty() { "issue" } else { "issues" },
                    wording::words(&words.join(" ")).join("-")
                );
                (Box::new(move |it| issues::of_issues(&found).imported(options, it)), Some(stem))
            }
            Source::File(path) => {
                let (text, name) =
                    (input::read_text(path, limits::GRAPH_BYTES)?, input::name(path));
                setting = file::setting(path, &flights.workspace)?;
                if is_graph(&text) {
                    let (dag, findings) =
                        graph::read(&text).map_err(|error| error.within(&name))?;
                    let graph = findings.report(&name).map(|()| Arc::new(options.over(dag)))?;
                    return Self::of_graph(flights, wish, &graph, &choose_path(&graph)?, &setting);
                }
                (
                    Box::new(move |it| {
                        super::import(&text, options, it).map_err(|error| error.within(&name))
                    }),
                    None,
                )
            }
        };
        let mut earlier = earlier_nights(flights, setting.file.as_deref())?;
        setting.landed =
            Landed::of(earlier.iter().filter(|it| it.1 != Fate::Discarded).map(|it| it.0.flight()));
        let imported = read(&setting)?;
        let own_name = name.clone().or(stem);
        let is_own = |flight: &Flight| {
            own_name.as_ref().map_or(setting.file.is_some(), |stem| is_named_after(flight, stem))
        };
        earlier.retain(|(handle, _)| is_own(handle.flight()) && !handle.flight().conducted);
        match Start::after(flights, earlier.pop())? {
            Start::OnTop(handle) => Self::on_top(handle, imported, options, setting, &read),
            start => {
                let stem = own_name.unwrap_or_else(|| setting.name_for(&imported.dag));
                let (path, notes) = (free_name(flights, &stem)?, imported.all_notes());
                Self::new(renamed(&imported.dag, &"main".into(), &path), path, notes, start)
            }
        }
    }

    fn of_graph(
        flights: &Flights<'a>,
        wish: &Wish,
        graph: &Dag,
        path: &Id,
        setting: &Setting,
    ) -> Result<Self> {
        let own = Some(path.to_string()).filter(|it| !it.eq_ignore_ascii_case("main"));
        let stem = wish.name.clone().or(own).unwrap_or_else(|| setting.name_for(graph));
        let mut listed =
            flights.here()?.into_iter().map(|it| flights.open(it.entry.stream.as_str()));
        let last = listed
            .rfind(|it| it.as_ref().map_or(true, |it| is_named_after(it.flight(), &stem)))
            .transpose()?;
        let last = last.map(|handle| handle.fate().map(|fate| (handle, fate))).transpose()?;
        let as_flown = |flight: &Flight| {
            flight.as_flown(&renamed(graph, path, &flight.route().plan.path().id))
        };
        let is_same = last.as_ref().is_some_and(|(it, fate)| {
            *fate != Fate::Discarded && as_flown(it.flight()) == *it.flight().route().plan.dag
        });
        let start = match last {
            Some((handle, _)) if is_same && handle.flight().ended.is_none() => {
                Start::OnTop(Box::new(handle))
            }
            last => Start::after(flights, last)?,
        };
        let (graph, path) = match &start {
            Start::OnTop(handle) => {
                (as_flown(handle.flight()), handle.flight().route().plan.path().id.clone())
            }
            Start::New { .. } => {
                free_name(flights, &stem).map(|name| (renamed(graph, path, &name), name))?
            }
        };
        Self::new(graph, path, Vec::new(), start)
    }

    /// Keeps the legs that have begun, and puts the plan's open work in the place of the others.
    fn on_top(
        handle: Box<Handle<'a>>,
        open: Imported,
        options: &Options,
        mut setting: Setting,
        read: &Reader<'_>,
    ) -> Result<Self> {
        let (flight, route) = (handle.flight(), handle.flight().route());
        let (old, path) = (&*route.plan.dag, route.plan.path().id.clone());
        let is_open =
            |ix: &Ix| !flight.has_landed(*ix) && flight.board[*ix].status() != NodeStatus::Pruned;
        let left = BTreeSet::from_iter(
            route.nodes().filter(is_open).flat_map(|ix| &route.node(ix).tasks).map(|it| &it.text),
        );
        if left == open.dag.nodes.iter().flat_map(|node| &node.tasks).map(|it| &it.text).collect() {
            return Self::new(
                options.over(old.clone()),
                path,
                open.all_notes(),
                Start::OnTop(handle),
            );
        }
        let is_replaced = |ix: &Ix| {
            is_open(ix)
                && !route.node(*ix).tasks.is_empty()
                && flight.board[*ix].status() != NodeStatus::Running
        };
        let replaced =
            BTreeSet::from_iter(route.nodes().filter(is_replaced).map(|ix| route.id(ix)));
        let mut graph = options.over(old.clone());
        graph.nodes.retain(|node| !replaced.contains(&node.id));
        let running = flight.board.running().flat_map(|ix| &route.node(ix).tasks);
        running.for_each(|task| setting.landed.add(task, &flight.name));
        setting.taken_ids = graph.nodes.iter().map(|node| node.id.clone()).collect();
        let mut new = read(&setting)?;
        let (notes, added) = (new.all_notes(), new.dag.paths.remove(0));
        let waiting = BTreeSet::from_iter(added.edges.iter().map(|edge| &edge.1));
        let is_kept = |ix: Ix| {
            !replaced.contains(route.id(ix)) && flight.board[ix].status() != NodeStatus::Pruned
        };
        let last = route
            .top_down()
            .into_iter()
            .rfind(|ix| is_kept(*ix) && !route.node(*ix).tasks.is_empty());
        let firsts = added.nodes.iter().filter(|id| !waiting.contains(id));
        let joins = Vec::from_iter(
            firsts.filter_map(|first| Some(Edge(route.id(last?).clone(), first.clone()))),
        );
        for path in &mut graph.paths {
            path.nodes.retain(|id| !replaced.contains(id));
            path.edges.retain(|Edge(from, to)| !replaced.contains(from) && !replaced.contains(to));
        }
        for own in graph.paths.iter_mut().filter(|it| it.id == path) {
            own.nodes.extend_from_slice(&added.nodes);
            own.edges.extend(joins.iter().chain(&added.edges).cloned());
        }
        graph.nodes.append(&mut new.dag.nodes);
        Self::new(Dag { context: new.dag.context, ..graph }, path, notes, Start::OnTop(handle))
    }

    fn new(graph: Dag, path: Id, notes: Vec<String>, start: Start<'a>) -> Result<Self> {
        let graph = Arc::new(graph);
        let route = Route::of(&graph, &path)?;
        let mut legs = Vec::from_iter(route.top_down().into_iter().map(|ix| route.id(ix).clone()));
        let mut retries = Vec::new();
        if let Start::OnTop(handle) = &start {
            let flight = handle.flight();
            let status = |id: &Id| flight.route().find(id).map(|ix| flight.board[ix].status());
            // A leg that has asked a question would only ask it again.
            let has_asked = |id: &Id| {
                flight
                    .histories
                    .get(id)
                    .and_then(|it| it.last_failure.as_ref())
                    .is_some_and(|it| it.kind == FailureKind::Question)
            };
            legs.retain(|id| !matches!(status(id), Some(NodeStatus::Done | NodeStatus::Pruned)));
            retries.extend(
                legs.iter()
                    .filter(|id| status(id) == Some(NodeStatus::Failed) && !has_asked(id))
                    .cloned(),
            );
        }
        Ok(Self { graph, path, legs, retries, notes, start })
    }
}

impl<'a> Start<'a> {
    fn after(flights: &Flights<'a>, last: Option<(Handle<'a>, Fate)>) -> Result<Self> {
        let Some((handle, fate)) = last else { return Ok(Self::New { base: None, after: None }) };
        let (flight, repository) = (handle.flight(), Repository::at(&flights.workspace));
        let base = match fate {
            // The driver of a complete flight is only clearing up.
            _ if handle.liveness().has_driver() && flight.status() != Status::Complete => {
                return Ok(Self::OnTop(Box::new(handle)));
            }
            Fate::Waiting if flight.ended.is_none() => return Ok(Self::OnTop(Box::new(handle))),
            Fate::Waiting => {
                flight.branch.as_ref().map(|_| handle.result(&repository)).transpose()?
            }
            Fate::MergedUpstream(commit) => {
                require!(repository.is_ancestor("HEAD", &commit)?, "the flight {} is merged on the remote, and your branch does not have it", flight.name; "run `git pull`");
                Some(commit)
            }
            Fate::Merged | Fate::Discarded => None,
        };
        Ok(Self::New { base, after: Some(Box::new(handle)) })
    }
}

/// The flights of the plan in `file`, oldest first. With no file, those of sentences and issues.
pub(super) fn earlier_nights<'a>(
    flights: &Flights<'a>,
    file: Option<&str>,
) -> Result<Vec<(Handle<'a>, Fate)>> {
    let mut found = Vec::new();
    for listed in flights.here()? {
        let handle = flights.open(listed.entry.stream.as_str())?;
        let graph = &handle.flight().route().plan.dag;
        if graph.plan.as_deref() == file && graph.nodes.iter().any(|node| !node.tasks.is_empty()) {
            let handle = handle.reconciled();
            let fate = handle.fate()?;
            found.push((handle, fate));
        }
    }
    Ok(found)
}

fn is_graph(text: &str) -> bool {
    let values = ticks::is_json(text).then(|| json::values(text).ok()).flatten();
    values.is_some_and(|it| it.first().is_some_and(|it| json::get(it, "nodes").is_some()))
}

fn is_named_after(flight: &Flight, stem: &str) -> bool {
    let rest = flight.name.as_str().strip_prefix(stem);
    rest.is_some_and(|rest| {
        rest.is_empty() || rest.strip_prefix("-night-").is_some_and(|it| it.parse::<u32>().is_ok())
    })
}

/// `stem`, or `stem-night-2` and so on. No flight has had it, and no branch here or on a remote.
fn free_name(flights: &Flights<'_>, stem: &str) -> Result<Id> {
    if let Some(problem) = graph::id_problem(stem) {
        return Err(Error::input(format!("the flight's name {problem}"))
            .hint("give --name a short, plain name"));
    }
    let mut taken = BTreeSet::from_iter(
        flights.here()?.iter().map(|it| branch_name(&it.entry.summary.name).to_lowercase()),
    );
    if flights.workspace.join(".git").exists() {
        let refs = Repository::at(&flights.workspace)
            .refs(&["refs/heads/flight", "refs/remotes/*/flight/*"])?;
        taken.extend(
            refs.keys().filter_map(|name| Some(name[name.rfind("flight/")?..].to_lowercase())),
        );
    }
    let (mut name, mut number) = (Id::from(stem), 1);
    while taken.contains(&branch_name(&name).to_lowercase()) {
        number += 1;
        name = format!("{stem}-night-{number}").as_str().into();
    }
    Ok(name)
}

fn renamed(graph: &Dag, path: &Id, name: &Id) -> Dag {
    let mut graph = graph.clone();
    graph.paths.retain(|it| it.id == *path || it.id != *name);
    graph.paths.iter_mut().filter(|it| it.id == *path).for_each(|it| it.id = name.clone());
    graph
}

impl Setting {
    /// A plan's name is its title's, its folder's or its file's, whichever first says something.
    fn name_for(&self, graph: &Dag) -> String {
        const BLAND: [&str; 9] = [
            "main",
            "plan",
            "tasks",
            "todo",
            "to-do",
            "prd",
            "issues",
            "dag",
            "implementation-plan",
        ];
        let file = Path::new(self.file.as_deref().unwrap_or("night"));
        let title = graph
            .paths
            .first()
            .and_then(|it| it.thesis.as_deref())
            .filter(|it| !it.starts_with("Carry out "));
        let title = title.map(|it| {
            it.split_once(": ")
                .filter(|it| BLAND.contains(&&*wording::name_for(it.0)))
                .map_or(it, |it| it.1)
        });
        let folder = file
            .parent()
            .and_then(Path::file_name)
            .and_then(|it| it.to_str())
            .filter(|it| it.contains('-'));
        let names = [title, file.file_stem().and_then(|it| it.to_str()), folder];
        let names = Vec::from_iter(
            names
                .into_iter()
                .flatten()
                .map(wording::name_for)
                .filter(|it| !it.is_empty() && it != "main"),
        );
        let telling = names.iter().find(|name| !BLAND.contains(&name.as_str()));
        telling
            .or(names.last())
            .map_or("night".into(), |name| text::first(name, 40).trim_matches('.').into())
    }
}
