//! Each command's place in the flight's sandbox.

use std::path::{Path, PathBuf};

use super::{AttemptRunner, RunContext};
use crate::Result;
use crate::base::error::IoContext;
use crate::base::sandbox::{Denial, Role};
use crate::flight::attempt::packet::Task;
use crate::flight::attempt::{Job, Place, Script};
use crate::git::Checkout;
use crate::system::confine::{Backend, this_machine};
use crate::system::files::{self, Access};
use crate::worker::{self, Cell, Launch, Step, blocking};

impl AttemptRunner {
    /// The cell of a command that runs at `place`, unless it runs as the person.
    pub fn cell(&self, role: Role, place: Place) -> Option<Cell> {
        let (sandbox, RunContext { dir, workspace, repository, .. }) =
            (self.job.sandbox.as_ref()?, &*self.context);
        let mut cell =
            Cell::new(sandbox, role, dir.home(), workspace, dir.temporary(&self.key, place));
        // With no branch it runs in the workspace, which is not its own.
        cell.writable.extend(repository.as_ref().map(|_| self.folder(place)));
        cell.service_lease = (role == Role::Setup).then(|| self.step_at(place, "setup").status);
        Some(cell)
    }

    pub fn script_cell(&self, script: &Script, place: Place) -> Option<Cell> {
        match script {
            Script::Setup(_) => self.cell(Role::Setup, place),
            Script::Check { is_offline, .. } => {
                self.cell(Role::Check, place).map(|cell| Cell { is_offline: *is_offline, ..cell })
            }
        }
    }

    /// The cell of the process that does `task`, which may write its report and its page too.
    pub fn worker_cell(&self, task: Task, by_agent: bool) -> Result<Option<Cell>> {
        let is_free =
            !by_agent && task != Task::Artifact && self.job.packet.node.sandbox == Some(false);
        let Some(mut cell) = self.cell(Role::Worker, task.place()).filter(|_| !is_free) else {
            return Ok(None);
        };
        cell.agent = self.job.agent_for(task).filter(|_| by_agent).cloned();
        cell.writable.push(self.report_file(task).with_file_name(""));
        if task == Task::Artifact {
            let page = self.scratch("page");
            files::private().open(&page).doing("create", &page)?;
            cell.writable.push(page);
        }
        Ok(Some(cell))
    }

    pub async fn enclose(&self, launch: Launch, cell: Option<Cell>) -> Result<Launch> {
        let (Some(mut cell), context) = (cell, std::sync::Arc::clone(&self.context)) else {
            return Ok(launch);
        };
        blocking(move || {
            // A leg has copies of those that it is meant to have.
            if context.repository.is_some() {
                cell.hidden = context.dotenv_files()?.to_vec();
            }
            cell.git = context.git_settings()?.clone();
            cell.enclose(launch)
        })
        .await
    }

    pub fn note_cell(&self, cell: Option<&Cell>, step: &Step, folder: &Path) {
        if let Ok(mut last) = self.last_cell.lock() {
            *last = cell.map(|cell| (cell.clone(), step.clone(), folder.into()));
        }
    }

    /// What the sandbox has refused the worker or the command that ran last.
    pub fn last_denials(&self) -> Vec<Denial> {
        let last = self.last_cell.lock().ok().and_then(|it| it.clone());
        last.map(|(cell, step, folder)| self.denials(cell, &step, &folder)).unwrap_or_default()
    }

    pub fn denials(&self, mut cell: Cell, step: &Step, folder: &Path) -> Vec<Denial> {
        cell.hidden = self.context.dotenv_files.get().cloned().unwrap_or_default();
        cell.denials_in(&worker::end_of_output(step), folder)
    }

    /// Ends whatever has been left running at `place`, so that no later check is answered by it.
    pub async fn end_service(&self, place: Place) {
        let (job, setup) = (&self.job, self.step_at(place, "setup"));
        if job.sandbox.is_some() {
            // In the sandbox, only `setup` can leave anything.
            return setup.end_service().await;
        }
        let steps = [setup, self.step_at(place, "check"), self.step_of(job.packet.task)];
        let is_checked =
            job.branches.is_some() && job.packet.node.is_mutating() && !job.checks().is_empty();
        if is_checked && steps.iter().any(Step::exists) {
            let is_meant = |name: &str| steps.iter().any(|step| step.status.ends_with(name));
            worker::end_processes(&self.context.dir.steps(), is_meant).await;
        }
    }

    /// The report of the attempt `key`. A confined worker gets a folder for it, so that it can
    /// replace the file as well as write it. One that began before the flight was confined has none.
    pub fn report_named(&self, key: &str) -> PathBuf {
        let plain = self.context.dir.report(key);
        let folder = plain.with_extension("");
        let has_folder = self.job.sandbox.is_some()
            && !plain.exists()
            && files::create_dir(&folder, Access::Private).is_ok();
        if has_folder || folder.is_dir() { folder.join("report.json") } else { plain }
    }

    pub fn remove_temporary(&self, place: Place) {
        if self.job.sandbox.is_some() {
            let _ = files::remove_tree(&self.context.dir.temporary(&self.key, place));
        }
    }
}

impl Job {
    /// Whether the job's commands could write to the person's checkout or repository.
    pub fn can_reach_outside(&self) -> bool {
        self.packet.node.sandbox == Some(false)
            || self
                .sandbox
                .as_ref()
                .is_none_or(|it| !it.guards_secrets || !it.allow_write.is_empty())
    }

    /// `checkout`, with contrail's own git held to the sandbox there. Making a folder may have to
    /// fetch files, so that alone `keeps_credentials`.
    pub fn confine_git(&self, checkout: Checkout, keeps_credentials: bool) -> Result<Checkout> {
        let Some(sandbox) = &self.sandbox else { return Ok(checkout) };
        let machine = this_machine();
        let (mut rights, mut environment) =
            (sandbox.rights(&machine), sandbox.environment(&machine, Role::Check, &[]));
        if keeps_credentials {
            (rights.hidden, environment.withheld) = (Vec::new(), Vec::new());
        }
        checkout.confined(Backend::here()?.lightest(), rights, environment.withheld)
    }
}
