use std::path::PathBuf;

use super::options::Options;
use super::{menu, read_graph};
use crate::base::time::Span;
use crate::base::{limits, text};
use crate::cli::config::Config;
use crate::cli::context::Format;
use crate::cli::ui::{ATTENTION, BOLD};
use crate::cli::{Context, Exit, Ui};
use crate::flight::Status;
use crate::flight::graph::Route;
use crate::flight::rehearse::drill::{Drill, QUOTA_SECS, USUAL_SECS};
use crate::flight::rehearse::{Flown, Rehearsal};
use crate::flight::state::settings::Settings;
use crate::{Error, Result};

/// Fly a path with no effects, through every option of every gate
///
/// Shows the waves, their width, and where the flight will stop for you. It records nothing, and
/// runs no command: `preflight` does that.
#[derive(clap::Args)]
pub struct Args {
    /// The graph; - is stdin
    dag: PathBuf,
    /// The path to rehearse
    #[arg(long)]
    path: Option<String>,
    /// Exit 14 if more waves than this would be needed [default: 500]
    #[arg(long, value_name = "N")]
    max_waves: Option<u32>,
    /// Count the attempts as if each leg with no `run` could be repaired this often
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(limits::REPAIRS)))]
    repair: Option<u32>,
    /// Put each leg through a failure, a crash and a quota stop, and list the costliest first
    #[arg(long)]
    faults: bool,
    /// With --faults: how many nodes run at once [default: 4]
    #[arg(short, long, value_name = "N", requires = "faults", value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::JOBS)))]
    jobs: Option<u32>,
    #[command(flatten)]
    format: Format,
}

#[derive(serde::Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    rehearsal: &'a Rehearsal,
    attempts: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    faults: Option<Drill>,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let dag = read_graph(&self.dag)?;
        let path = menu::choose_path(cx.ui, &dag, self.path.as_deref())?;
        let defaults = Options::default().for_arming(
            &Route::of(&dag, &path)?,
            &Config::load(&cx.journal, &cx.flights()?.workspace)?,
        )?;
        let max_waves = self.max_waves.unwrap_or(defaults.max_waves);
        let rehearsal = Rehearsal::of(&dag, &path)?;
        let settings =
            Settings { repair: self.repair.unwrap_or(defaults.repair), ..defaults.clone() };
        let attempts = rehearsal.most_attempts(&dag, &settings);
        let drill = || Drill::of(&dag, &path, &rehearsal, self.jobs.or(defaults.jobs));
        let faults = self.faults.then(drill).transpose()?;
        if self.format.json {
            cx.ui.json(&Json { rehearsal: &rehearsal, attempts, faults });
        } else if let Some(drill) = faults {
            show_drill(cx.ui, &drill);
        } else {
            rehearsal.routes.iter().zip(1..).for_each(|(flown, number)| show(cx.ui, flown, number));
            let Rehearsal { routes, waves, width, untried } = &rehearsal;
            cx.ui.say(format_args!(
                "{}: at most {}, and {width} wide",
                text::count(routes.len(), "route"),
                text::count(*waves, "wave")
            ));
            if dag.nodes.iter().any(|node| settings.repairs_for(&dag, node) > 0) {
                cx.ui.say(format_args!(
                    "with every repair: at most {}",
                    text::count(attempts, "attempt")
                ));
            }
            cx.ui.note(format_args!(
                "None of its commands has been tried. `contrail flight preflight {} --path {}` tries its setup, its check and its workers.",
                text::shell_word(self.dag.display()),
                text::shell_word(&path)
            ));
            if *untried > 0 {
                cx.ui.note(format_args!(
                    "the rehearsal reached its bound with {} untried",
                    text::count(*untried, "option")
                ));
            }
        }
        Ok(if rehearsal.waves > max_waves {
            too_many_waves(cx.ui, rehearsal.waves, max_waves)
        } else {
            Exit::DONE
        })
    }
}

pub fn too_many_waves(ui: &Ui, needed: u32, allowed: u32) -> Exit {
    let error = Error::failed(format!(
        "the rehearsal needed {needed} waves, and the limit is {allowed}; nothing was started"
    ));
    ui.error(&error.hint(format!(
        "if that is as you meant it, add --max-waves {}",
        needed.saturating_add(needed.div_ceil(10))
    )));
    Status::Error.into()
}

fn show(ui: &Ui, flown: &Flown, number: usize) {
    let picks = text::list(
        flown.picks.iter().map(|pick| format!("{} → {}", pick.gate, text::one_line(&pick.pick))),
    );
    ui.say_tagged(
        BOLD,
        format_args!("Route {number}"),
        if picks.is_empty() { picks } else { format!(": {picks}") },
    );
    let mut stops = flown.stops.iter().peekable();
    for (members, wave) in flown.waves.iter().zip(1..) {
        ui.say(format_args!("  wave {wave}: {}", text::list(members)));
        while let Some(stop) = stops.next_if(|stop| stop.after_wave == wave) {
            ui.say_tagged(
                ATTENTION,
                format_args!("  {}", Status::NeedsInput),
                format_args!(" at {}", text::list(&stop.gates)),
            );
        }
    }
    ui.say(format_args!("  {}\n", flown.status));
}

fn show_drill(ui: &Ui, Drill { risks, untried }: &Drill) {
    let delay =
        |span: Span| if span == Span(0) { "no delay".into() } else { format!("{span} later") };
    let rows = risks.iter().map(|risk| {
        let held = match risk.held_nodes {
            0 => "nothing".into(),
            nodes => format!("{}, {}", text::count(nodes, "node"), risk.held_ms),
        };
        [risk.node.to_string(), held, delay(risk.crash_ms), risk.quota_ms.map_or("-".into(), delay)]
    });
    ui.table(["LEG", "A FAILURE HOLDS BACK", "A CRASH", "A QUOTA STOP"], rows);
    ui.note(format_args!(
        "A node takes its timeout_secs, or else {}; a quota stop lasts {}; you answer at once.",
        Span::from_secs(USUAL_SECS),
        Span::from_secs(QUOTA_SECS)
    ));
    if *untried > 0 {
        ui.note(format_args!(
            "The drill reached its bound with {} untried.",
            text::count(*untried, "leg")
        ));
    }
}
