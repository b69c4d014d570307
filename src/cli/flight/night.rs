use std::sync::Arc;

use super::import::Reading;
use super::options::Options;
use super::resume::Flying;
use super::{Summary, menu, preflight, rehearse};
use crate::base::text;
use crate::cli::config::{Config, remember_worker};
use crate::cli::context::{Force, Format};
use crate::cli::ui::{BOLD, PLAIN};
use crate::cli::{Context, Exit, Ui};
use crate::flight::Status;
use crate::flight::event::{FlightEvent, Retry};
use crate::flight::graph::{Dag, Route};
use crate::flight::live::{
    ArmRequest, Armed, Flights, Handle, branch_name, safeguards, with_own_check,
};
use crate::flight::state::settings::Settings;
use crate::plan::{Night, Source, Start, Wish};
use crate::worker::Worker;
use crate::{Error, ErrorKind, Result};

/// The flags that `-h` shows.
const USUAL: [&str; 9] =
    ["work", "issue", "yes", "wait", "pr", "check", "worker", "until", "max_usd"];
/// More legs than this are counted.
const LEGS_SHOWN: usize = 12;

/// Fly a plan, a task or GitHub's issues tonight, with everything else worked out
///
/// It finds the setup, the check, the worker and a name, shows them, asks once, and flies in the
/// background. Given again, it goes on, and never flies a task that has landed. It exits 4 if it is
/// refused, and 0 if nothing is open.
#[derive(clap::Args)]
#[group(skip)]
#[command(mut_args = |arg| { let is_usual = USUAL.contains(&arg.get_id().as_str()); arg.hide_short_help(!is_usual) })]
pub struct Args {
    /// A plan such as PLAN.md, a graph, or one task in a sentence
    #[arg(value_name = "PLAN", required_unless_present_any = ["issue", "label"], conflicts_with_all = ["issue", "label"])]
    work: Option<String>,
    /// An issue on GitHub; may be repeated
    #[arg(long, value_name = "N")]
    issue: Vec<u64>,
    /// The open issues on GitHub that have this label; may be repeated
    #[arg(long)]
    label: Vec<String>,
    /// Start without asking
    #[arg(short, long)]
    yes: bool,
    /// Stay until the flight stops, and exit as `flight run` does
    #[arg(long)]
    wait: bool,
    /// Open the pull request when the flight stops, and follow it until it is merged
    #[arg(long)]
    pr: bool,
    /// Only show what would fly. With --json, print the graph
    #[arg(long)]
    dry_run: bool,
    /// What to call the flight [default: the plan's name]
    #[arg(long)]
    name: Option<String>,
    /// For a graph with several paths: the one to fly
    #[arg(long)]
    path: Option<String>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    output: Format,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        self.force.apply(cx);
        let Self {
            work,
            issue,
            label,
            yes,
            wait,
            pr,
            dry_run,
            name,
            path,
            reading,
            output,
            options,
            ..
        } = self;
        let (ui, flights, finds_check) = (cx.ui, cx.flights()?, !reading.no_check);
        let config = Config::load(&cx.journal, &flights.workspace)?;
        let source =
            work.map_or(Source::Issues { numbers: issue, labels: label }, |work| Source::of(&work));
        let choose_path = |graph: &Arc<Dag>| match &graph.paths[..] {
            [only] if path.is_none() => Ok(only.id.clone()),
            _ => menu::choose_path(ui, graph, path.as_deref()),
        };
        let night = Night::plan(
            &flights,
            &Wish { source, name, options: reading.options(&config) },
            choose_path,
        )?;
        let screen = Screen { ui, is_aside: output.json };
        let route = checked(&night, &flights, finds_check)?;
        if night.legs.is_empty() {
            screen.line(BOLD, "nothing is open, so there is nothing to fly", "");
            night.notes.iter().for_each(|note| screen.field("note", note));
            if let Start::OnTop(handle) = &night.start {
                Summary::new(ui, handle).print_as(output.json);
            }
            return Ok(Exit::DONE);
        } else if dry_run && output.json {
            night.notes.iter().for_each(|note| screen.field("note", note));
            ui.json(&route.plan.dag);
            return Ok(Exit::DONE);
        }
        if finds_check
            && matches!(night.start, Start::New { .. })
            && route.unchecked_legs().next().is_some()
        {
            return Err(Error::refused(
                "no test command was found, so nothing could check the night's work",
            )
            .hint("name one with --check, or as `check` under [flight] in contrail.toml")
            .hint("or add --no-check, to take the agent's word"));
        }
        let settings = match &night.start {
            Start::OnTop(handle) => {
                options.for_another_night(&config).for_resuming(handle.flight(), &config)?
            }
            Start::New { .. } => with_a_worker(cx, options.for_a_night(&config), &route, &config)?,
        };
        settings.check_ready(&route, &flights.workspace)?;
        if pr {
            Handle::check_proposable(&flights.workspace)
                .map_err(|error| error.with_kind(ErrorKind::Refused))?;
        }
        screen.show(&night, &route, &settings);
        if pr {
            screen.field(
                "afterwards",
                &format!(
                    "it pushes, opens a pull request, and works on that for up to {} rounds",
                    crate::flight::follow::ROUNDS
                ),
            );
        }
        if dry_run {
            return Ok(Exit::DONE);
        } else if !(yes || ui.is_interactive() && ui.confirm("Fly it")) {
            return Err(Error::refused("nothing was started")
                .hint("add --yes to start without being asked"));
        }
        let flying = Flying { detach: !wait, format: output };
        let (mut handle, settings) = match begin(night, &flights, &settings, finds_check)? {
            Armed::New(handle) => {
                let settings = handle.flight().settings.clone();
                (handle, settings)
            }
            Armed::Existing(handle) => (handle, settings),
            Armed::TooManyWaves(needed) => {
                return Ok(rehearse::too_many_waves(ui, needed, settings.max_waves));
            }
        };
        if pr {
            handle.decide([FlightEvent::FollowingSet { is_on: true }])?;
        }
        let exit = if handle.liveness().has_driver() && !wait {
            handle.change_settings(settings)?;
            Summary::new(ui, &handle).print_as(flying.format.json);
            Exit::DONE
        } else {
            flying.fly(cx, &mut handle, settings)?
        };
        if handle.flight().pull.is_followed {
            handle.start_follower()?;
        }
        Ok(exit)
    }
}

/// The night's route, with the repository's own check if it needs one.
fn checked(night: &Night<'_>, flights: &Flights<'_>, finds_check: bool) -> Result<Route> {
    let route = Route::of(&night.graph, &night.path)?;
    let needs_check = finds_check
        && matches!(night.start, Start::New { .. })
        && route.unchecked_legs().next().is_some();
    let found = needs_check
        .then(|| with_own_check(&night.graph, &flights.workspace))
        .transpose()?
        .flatten();
    found.map_or(Ok(route), |graph| Route::of(&Arc::new(graph), &night.path))
}

/// The settings of a new night. If they name no worker, it is the agent that is ready on this machine.
fn with_a_worker(
    cx: &Context<'_>,
    options: Options,
    route: &Route,
    config: &Config,
) -> Result<Settings> {
    let settings = options.clone().for_arming(route, config)?;
    if route.agent_nodes().all(|node| settings.worker_for(node).is_some()) {
        return Ok(settings);
    }
    let mut ready = Worker::ready_here(&cx.flights()?.workspace)
        .map_err(|it| it.with_kind(ErrorKind::Refused))?;
    let names = Vec::from_iter(ready.iter().map(|it| it.program.to_string()));
    let chosen = match names.len() {
        1 => 0,
        _ if cx.ui.is_interactive() => {
            let chosen =
                cx.ui.choose("Which agent", &Vec::from_iter(names.iter().map(String::as_str)))?;
            if cx.ui.confirm("Use it on later nights too") {
                remember_worker(&cx.journal, &names[chosen])?;
            }
            chosen
        }
        _ => {
            return Err(Error::refused(format!(
                "more than one agent is ready: {}",
                text::list(&names)
            ))
            .hint("choose one with --worker, or as `name` under [worker] in contrail.toml"));
        }
    };
    options.with_worker(ready.swap_remove(chosen)).for_arming(route, config)
}

/// Records the night: as a new flight that has passed its preflight, or as more work for last night's.
fn begin<'a>(
    night: Night<'a>,
    flights: &Flights<'a>,
    settings: &Settings,
    finds_check: bool,
) -> Result<Armed<'a>> {
    let Night { graph, path, retries, start, .. } = night;
    match start {
        Start::OnTop(mut handle) => {
            let is_amended = graph != handle.flight().route().plan.dag;
            // The plan's new tasks, and any fix for a failed leg, are on the person's branch.
            if (is_amended || !retries.is_empty())
                && handle.flight().branch.as_ref().is_some_and(|it| it.from.is_some())
                && let Err(error) = handle.sync(None)
            {
                tracing::warn!("{error}; tonight's legs go on without what is new on your branch");
            }
            if is_amended {
                handle.amend(graph)?;
            }
            if !retries.is_empty() {
                handle.retry(&retries, &Retry::default())?;
            }
            Ok(Armed::Existing(*handle))
        }
        Start::New { base, after } => {
            let reason = Some(format!("{path} has taken over its open tasks"));
            let (settings, preflight) = (settings.clone(), Some(preflight::announce as _));
            let armed = flights.arm(ArmRequest {
                graph,
                path,
                settings,
                new: false,
                conducted: false,
                base,
                finds_check,
                preflight,
            })?;
            let is_unfinished = |it: &Handle<'_>| {
                !matches!(it.flight().status(), Status::Complete | Status::Abandoned)
            };
            if let (Armed::New(_), Some(mut last)) = (&armed, after.filter(|it| is_unfinished(it)))
            {
                last.abandon(reason)?;
            }
            Ok(armed)
        }
    }
}

/// What a person consents to. Beside JSON, it goes to stderr.
struct Screen<'a> {
    ui: &'a Ui,
    is_aside: bool,
}

impl Screen<'_> {
    fn show(&self, night: &Night<'_>, route: &Route, settings: &Settings) {
        let (graph, legs) = (&route.plan.dag, text::count(night.legs.len(), "leg"));
        let (name, place) = match &night.start {
            Start::OnTop(handle) => {
                (&handle.flight().name, "with what is new on your branch, on top of")
            }
            Start::New { .. } => (&night.path, "onto the new branch"),
        };
        self.line(BOLD, &format!("{name}: "), &format!("{legs}, {place} {}", branch_name(name)));
        let shown = Vec::from_iter(
            night
                .legs
                .iter()
                .take(LEGS_SHOWN)
                .filter_map(|id| route.find(id))
                .map(|ix| route.node(ix)),
        );
        let width = shown.iter().map(|node| node.id.as_str().chars().count()).max().unwrap_or(0);
        for node in &shown {
            let again =
                if night.retries.contains(&node.id) { " (again, as it failed)" } else { "" };
            self.line(
                PLAIN,
                &format!("  {:width$}  ", node.id),
                &format!("{}{again}", text::clip_at_word(&node.title(), 70)),
            );
        }
        if night.legs.len() > shown.len() {
            self.line(
                PLAIN,
                &format!(
                    "  and {} more, which --dry-run --json prints",
                    night.legs.len() - shown.len()
                ),
                "",
            );
        }
        self.line(PLAIN, "", "");
        night.notes.iter().for_each(|note| self.field("note", note));
        let context = graph
            .context
            .as_ref()
            .map(|it| text::count(it.lines().filter(|it| !it.is_empty()).count(), "line"));
        context.iter().for_each(|lines| {
            self.field("context", &format!("every leg is told the other {lines} of the plan"))
        });
        graph.setup.iter().for_each(|setup| self.field("setup", setup));
        graph.check.iter().for_each(|check| self.field("check", check));
        for node in night.legs.iter().filter_map(|id| route.find(id)).map(|ix| route.node(ix)) {
            let page = node.gate.iter().filter_map(|gate| gate.artifact.as_ref()?.run.as_ref());
            node.run
                .iter()
                .chain(&node.check)
                .chain(page)
                .for_each(|it| self.field("runs", &format!("{}: {it}", node.id)));
        }
        if !graph.protect.is_empty() {
            self.field("protected", &text::list(&graph.protect));
        }
        if let Some(worker) = &settings.worker {
            self.field("worker", &settings.byline(worker).to_string());
            self.field(
                "repairs",
                &format!(
                    "a leg that is red or conflicts gets {} to mend itself",
                    text::count(settings.repair, "more attempt")
                ),
            );
        }
        safeguards(settings, route).iter().for_each(|(topic, line)| self.field(topic, line));
    }

    fn field(&self, label: &str, value: &str) {
        match self.is_aside {
            true => self.ui.note(format_args!("{label}: {}", text::one_line(value))),
            false => self.ui.field(label, Some(value)),
        }
    }

    fn line(&self, style: anstyle::Style, tag: &str, rest: &str) {
        if self.is_aside {
            self.ui.note(format_args!("{tag}{rest}"))
        } else {
            self.ui.say_tagged(style, tag, rest)
        }
    }
}
