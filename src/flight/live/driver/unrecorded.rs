//! Sets aside what attempts have left that the journal does not know of.
//!
//! That happens when an older journal is put back. The next attempts get the same numbers, and
//! would otherwise take over those folders and branches.

use std::collections::BTreeSet;

use crate::base::error::IoContext;
use crate::base::text;
use crate::flight::attempt::{AttemptKey, Place, leg_branch};
use crate::flight::event::FlightEvent;
use crate::flight::graph::Ix;
use crate::flight::live::Handle;
use crate::flight::live::runner::RunContext;
use crate::flight::state::phase::NodeStatus;
use crate::git::branch_ref;
use crate::worker::block_on;
use crate::{Result, Timestamp};

impl Handle<'_> {
    pub(super) fn keep_unrecorded_work(&mut self, context: &RunContext) -> Result<()> {
        let (flight, dir) = (self.flight(), &context.dir);
        let prefix = branch_ref(&leg_branch(&flight.stream, ""));
        let refs = context.repository.iter().map(|it| it.refs(&[&prefix])).next().transpose()?;
        let refs = refs.unwrap_or_default().into_keys();
        let branches = Vec::from_iter(
            refs.filter_map(|name| Some(AttemptKey::from(name.strip_prefix(&prefix)?))),
        );
        let folders = Vec::from_iter(dir.checkouts(Place::Work));
        let mut found = BTreeSet::from_iter(dir.scratch_files().map(|(key, _)| key));
        found.extend(branches.iter().chain(&folders).cloned());

        let (mut events, suffix) =
            (Vec::new(), format!("-unrecorded-{}", Timestamp::now().unix_millis()));
        for ix in flight.route().nodes().filter(|_| !found.is_empty()) {
            let own = format!("{}.", text::slug(flight.route().id(ix).as_str()));
            let number = |key: &str| key.strip_prefix(&own)?.split('.').next()?.parse::<u32>().ok();
            let is_unknown = |key: &&AttemptKey| number(key) > Some(flight.history(ix).attempt);
            let of_node =
                || found.range(AttemptKey::from(&*own)..).take_while(|key| key.starts_with(&own));
            let unknown = Vec::from_iter(of_node().filter(is_unknown));
            if unknown.is_empty() {
                continue;
            }
            let (mut kept_folders, mut kept_branches) = (Vec::new(), Vec::new());
            for key in unknown {
                for step in dir.running_steps(key) {
                    block_on(async {
                        step.cut_short().await;
                        Ok(())
                    })?;
                }
                let _ = std::fs::rename(dir.log(key), dir.log(&key.with_suffix(&suffix)));
                if let Some(repository) =
                    context.repository.as_ref().filter(|_| branches.contains(key))
                {
                    let aside = leg_branch(
                        &flight.stream,
                        &key.replacen(&own, &format!("{own}0{suffix}."), 1),
                    );
                    repository.rename_branch(&leg_branch(&flight.stream, key), &aside)?;
                    kept_branches.push(aside);
                }
            }
            // A repair works in the folder of an attempt before it, which the journal may know.
            for key in of_node().filter(|key| folders.contains(key) && !self.is_working_in(ix, key))
            {
                let (folder, aside) =
                    (dir.checkout(Place::Work, key), dir.rescued(&key.with_suffix(&suffix)));
                if folder.is_dir() {
                    std::fs::rename(&folder, &aside).doing("move", &folder)?;
                    kept_folders.push(aside.display().to_string());
                }
                crate::system::files::remove_tree(&dir.checkout_name(Place::Work, key))?;
            }
            let (node, folders, branches) =
                (flight.route().id(ix).clone(), kept_folders, kept_branches);
            if !folders.is_empty() || !branches.is_empty() {
                events.push(FlightEvent::UnrecordedWorkKept { node, folders, branches });
            }
        }
        if events.is_empty() { Ok(()) } else { self.report(events) }
    }

    fn is_working_in(&self, ix: Ix, folder: &AttemptKey) -> bool {
        let flight = self.flight();
        flight.board[ix].status() == NodeStatus::Running
            && flight.delivery(ix).is_none()
            && flight.history(ix).folder_key(flight.route().id(ix)) == *folder
    }
}
