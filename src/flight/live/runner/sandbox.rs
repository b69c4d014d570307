//! Where the processes of a sandboxed flight may write.

use std::path::{Path, PathBuf};

use super::AttemptRunner;
use crate::base::error::{IoContext, require};
use crate::flight::attempt::Place;
use crate::flight::attempt::packet::Task;
use crate::flight::state::settings::Settings;
use crate::system::files::{self, Access};
use crate::worker::{self, Launch, Worker};
use crate::{Error, Result};

impl Settings {
    /// Refuses a sandbox that this machine cannot enforce, or that would leave the journal in `home` open.
    pub fn check_sandbox(&self, home: &Path) -> Result<()> {
        let Some(sandbox) = &self.sandbox else { return Ok(()) };
        worker::check_confinement()?;
        self.agents().try_for_each(|agent| agent.confined().map(drop))?;
        let home = files::resolve(home)?;
        for path in &sandbox.allow_write {
            let (place, shown) = (files::resolve(path)?, path.display());
            if !place.exists() {
                return Err(Error::input(format!("{shown} is to be writable, and does not exist"))
                    .hint("create it, or take it out of --allow-write"));
            }
            require!(
                !home.starts_with(&place) && !place.starts_with(&home),
                "writing to {shown} would let a leg change the journal's folder, {}", home.display();
                "allow a narrower path"
            );
        }
        Ok(())
    }

    /// Says what an agent loses when contrail's sandbox takes the place of its own.
    pub fn warn_of_sandbox(&self) {
        let is_changed = |agent: &&Worker| agent.confined().is_ok_and(|it| it != **agent);
        if let Some(agent) = self.agents().find(is_changed).filter(|_| self.sandbox.is_some()) {
            tracing::warn!(
                "the sandbox takes the place of {}'s own, so its commands can reach the network",
                agent.program
            );
        }
    }

    fn agents(&self) -> impl Iterator<Item = &Worker> {
        self.worker.iter().chain(self.profiles.values()).chain(self.helpers().map(|(_, it)| it))
    }
}

impl AttemptRunner {
    /// `agent`, set up for the sandbox if there is one.
    pub fn as_run(&self, agent: &Worker) -> Result<Worker> {
        if self.job.sandbox.is_some() { agent.confined() } else { Ok(agent.clone()) }
    }

    /// Confines `launch` to what every process of the attempt may write.
    pub fn confine(&self, launch: &mut Launch) -> Result<()> {
        let Some(sandbox) = &self.job.sandbox else { return Ok(()) };
        worker::check_confinement()?;
        let temporary = self.context.dir.temporary(&self.key);
        files::create_dir(&temporary, Access::Private)?;
        // Claude Code goes by a variable of its own.
        let names = ["TMPDIR", "CLAUDE_CODE_TMPDIR"];
        launch.env.extend(names.map(|name| (name, temporary.clone().into())));
        // With no branch it runs in the workspace, which is not its own.
        let folders = Place::ALL.map(|place| self.folder(place)).into_iter();
        let is_own =
            |it: &PathBuf| self.context.repository.is_some() && launch.folder.starts_with(it);
        let own: Vec<PathBuf> = folders.filter(is_own).collect();
        launch.writable.extend([own, vec![temporary], sandbox.allow_write.clone()].concat());
        Ok(())
    }

    /// Lets the process that does `task` write its report and its page, and its `agent` its state.
    pub fn grant(&self, launch: &mut Launch, task: Task, agent: Option<&Worker>) -> Result<()> {
        if self.job.sandbox.is_none() {
            return Ok(());
        }
        // Only what exists can be granted.
        let mut folders = vec![self.report_file(task).with_file_name("")];
        let (state_files, state_folders) = (agent.into_iter().flat_map(Worker::state_paths))
            .partition::<Vec<_>, _>(|path| {
                path.is_file() || path.extension() == Some("json".as_ref())
            });
        folders.extend(state_folders);
        folders.iter().try_for_each(|folder| files::create_dir(folder, Access::Private))?;
        launch.writable.extend([folders, state_files].concat());
        if task == Task::Artifact {
            let page = self.scratch("page");
            files::private().open(&page).doing("create", &page)?;
            launch.writable.push(page);
        }
        Ok(())
    }

    /// The report of the attempt `key`. A confined worker gets a folder for it, so that it can
    /// replace the file as well as write it. One that began before the flight was confined has none.
    pub fn report_named(&self, key: &str) -> PathBuf {
        let plain = self.context.dir.report(key);
        let folder = plain.with_extension("");
        let has_folder = self.job.sandbox.is_some() && !plain.exists() || folder.is_dir();
        if has_folder { folder.join("report.json") } else { plain }
    }

    pub fn remove_temporary(&self) {
        let _ = files::remove_tree(&self.context.dir.temporary(&self.key));
    }
}
