//! How the project likes its commits: their style, its `commit-msg` hook, and signing.

use std::path::PathBuf;
use std::time::Duration;

use super::Repository;
use super::facts::CommitId;
use crate::Result;
use crate::base::text;
use crate::testing::seam::seam;

/// A signature that takes longer is waiting for a person, as a key that has to be touched does.
const SIGNING_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub struct Customs {
    /// The latest subjects, newest first.
    pub subjects: Vec<String>,
    pub hook: Option<PathBuf>,
}

impl Repository {
    pub fn customs(&self) -> Result<Customs> {
        seam!(|_world| Ok(Customs::default()));
        let log = [
            "log",
            "--ignore-missing",
            "--no-show-signature",
            "--no-merges",
            "-8",
            "--format=%s",
            "HEAD",
            "--",
        ];
        let subjects = self.run(log)?.lines().map(|it| text::clip(it, 200).into()).collect();
        let hook = self
            .as_user(["rev-parse", "--path-format=absolute", "--git-path", "hooks/commit-msg"])
            .name()?;
        let can_run = |hook: &PathBuf| {
            hook.is_file() && rustix::fs::access(hook, rustix::fs::Access::EXEC_OK).is_ok()
        };
        Ok(Customs { subjects, hook: Some(hook).filter(can_run) })
    }

    /// [`commit`](Self::commit), signed if the person signs theirs and that needs no prompt.
    pub(super) fn commit_to_land(
        &self,
        tree: &str,
        parents: &[CommitId],
        message: &str,
    ) -> Result<CommitId> {
        let setting = self.layout()?.settings.get("commit.gpgsign").map(str::to_lowercase);
        if matches!(setting.as_deref(), Some("true" | "yes" | "on" | "1")) {
            let hasty = self.within(SIGNING_LIMIT);
            let call = hasty.commit_call(tree, parents, message, &["--gpg-sign"]);
            let call = ["DISPLAY", "WAYLAND_DISPLAY", "GPG_TTY"]
                .into_iter()
                .fold(call, |call, name| call.env(name, ""));
            match call.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false").name() {
                Ok(signed) => return Ok(signed),
                Err(error) => tracing::warn!("a landing is not signed: {error}"),
            }
        }
        self.commit(tree, parents, message)
    }
}
