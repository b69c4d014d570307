//! Runs an agent for an answer. Legs, drafts and episodes' roles all come through here.

use std::path::{Path, PathBuf};

use super::{Ending, Launch, Reply, Session, Step, Watch, Worker, blocking};
use crate::Result;
use crate::base::secrets::Secrets;
use crate::system::files;
use crate::system::secrets::mask_file;

/// One run of an agent, or of a script that stands in an agent's place.
pub struct Run<'a> {
    /// `None` for a script, which says all that it has to in its report.
    pub agent: Option<&'a Worker>,
    pub step: &'a Step,
    pub report: &'a Path,
    /// The session that it goes on in. What that had spent before is not counted again.
    pub resumed: Option<&'a Session>,
}

impl Run<'_> {
    /// Sees the process to its end, and reads its reply with the secrets masked. Without a
    /// `launch`, an earlier process started it.
    pub async fn answer(
        &self,
        launch: Option<Launch>,
        watch: Watch<'_>,
        secrets: impl FnOnce() -> Result<Secrets> + Send + 'static,
    ) -> Result<(Ending, Result<Reply>)> {
        let interrupts_first = self.agent.is_some_and(Worker::bills_on_interrupt);
        let watch = Watch { interrupts_first, ..watch };
        let ending = match launch {
            Some(mut launch) => {
                files::remove_if_present(self.report)?;
                launch.env.push(("CONTRAIL_REPORT", self.report.into()));
                self.step.run(launch, watch).await?
            }
            None => self.step.adopt(watch).await,
        };
        let secrets = mask(vec![self.step.log.clone(), self.report.into()], secrets).await?;
        let (step, report) = (self.step.clone(), self.report.to_owned());
        let reply = match self.agent.cloned() {
            // The step was stopped before it began, and the log has only what earlier launches said.
            Some(_) if !step.exists() => Ok(Reply::default()),
            Some(agent) => blocking(move || agent.reply(&step, ending, &report)).await,
            None => Reply::from_file(&report),
        };
        let masked = |it: Reply| Reply { report: it.report.map(|it| secrets.mask_json(&it)), ..it };
        Ok((ending, reply.map(|reply| masked(reply.after(self.resumed)))))
    }
}

/// Masks the secrets in `files`, and gives them. If the files are empty, none is looked for.
pub async fn mask(
    mut files: Vec<PathBuf>,
    secrets: impl FnOnce() -> Result<Secrets> + Send + 'static,
) -> Result<Secrets> {
    files.retain(|file| match file.metadata() {
        Ok(file) => file.len() > 0,
        Err(cause) => cause.kind() != std::io::ErrorKind::NotFound,
    });
    if files.is_empty() {
        return Ok(Secrets::default());
    }
    let mask = move || {
        let secrets = secrets()?;
        files.iter().try_for_each(|file| mask_file(&secrets, file)).map(|()| secrets)
    };
    blocking(mask).await
}
