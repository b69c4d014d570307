use std::path::PathBuf;

use super::{menu, read_graph};
use crate::cli::context::Format;
use crate::cli::ui::{ATTENTION, BOLD};
use crate::cli::{Context, Exit, Ui};
use crate::flight::Status;
use crate::flight::rehearse::{Flown, Rehearsal};
use crate::flight::settings::Settings;
use crate::{Error, Result, text};

/// Fly a path with no effects, through every option of every gate
///
/// Shows the waves, their width, and where the flight will stop for you. It records nothing.
#[derive(clap::Args)]
pub struct Args {
    /// The graph; - is stdin
    dag: PathBuf,
    /// The path to rehearse
    #[arg(long)]
    path: Option<String>,
    /// Exit 14 if more waves than this would be needed
    #[arg(long, value_name = "N", default_value_t = Settings::default().max_waves)]
    max_waves: u32,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let dag = read_graph(&self.dag)?;
        let rehearsal =
            Rehearsal::of(&dag, &menu::choose_path(cx.ui, &dag, self.path.as_deref())?)?;
        if self.format.json {
            cx.ui.json(&rehearsal);
        } else {
            rehearsal.routes.iter().zip(1..).for_each(|(flown, number)| show(cx.ui, flown, number));
            let Rehearsal { routes, waves, width, untried } = &rehearsal;
            cx.ui.say(format_args!(
                "{}: at most {}, and {width} wide",
                text::count(routes.len(), "route"),
                text::count(*waves, "wave")
            ));
            if *untried > 0 {
                cx.ui.note(format_args!(
                    "the rehearsal reached its bound with {} untried",
                    text::count(*untried, "option")
                ));
            }
        }
        Ok(if rehearsal.waves > self.max_waves {
            too_many_waves(cx.ui, rehearsal.waves, self.max_waves)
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
