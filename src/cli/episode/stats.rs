use std::collections::BTreeMap;
use std::fmt::Display;

use super::Here;
use crate::Result;
use crate::base::text;
use crate::cli::Exit;
use crate::episode::stats::Stats;

pub(super) fn run(here: &Here<'_>) -> Result<Exit> {
    let (ui, agent) = (here.ui, here.folder.agent());
    let stats = Stats::of(&agent);
    if here.format.json {
        ui.json(&stats);
        return Ok(Exit::DONE);
    }
    ui.say(format_args!("{}, {} imported", text::count(stats.total, "episode"), stats.imported));
    ui.field("status", counts(&stats.by_status).as_deref());
    ui.field("domain", counts(&stats.by_domain).as_deref());
    ui.field("evaluations", counts(&stats.by_eval_rounds).as_deref());
    ui.field("first round", Some(&format!("{} passed", stats.passed_first_round)));
    ui.field("interrupted", Some(&stats.interrupted.to_string()));
    ui.field("observations", Some(&format!("{} open", stats.open_observations)));
    ui.field("spent", Some(&stats.usage.to_string()));
    Ok(Exit::DONE)
}

fn counts(by: &BTreeMap<impl Display, usize>) -> Option<String> {
    (!by.is_empty()).then(|| text::list(by.iter().map(|(name, n)| format!("{name}: {n}"))))
}
