//! The ways out of the sandbox, as flags and as keys of `contrail.toml`.

use std::path::{Path, PathBuf};

use crate::base::sandbox::Leeway;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Sandbox")]
pub struct SandboxOptions {
    /// Let commands write this file or folder too; may be repeated
    #[arg(long, value_name = "PATH")]
    allow_write: Vec<PathBuf>,
    /// Show commands a path or a socket that is hidden, such as ~/.aws; may be repeated
    #[arg(long, value_name = "PATH")]
    allow_read: Vec<PathBuf>,
    /// Hand commands a variable that is withheld as a secret; may be repeated
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// Confine nothing: every command runs as you
    #[arg(long, conflicts_with_all = ["allow_write", "allow_read", "pass_env"])]
    no_sandbox: bool,
}

impl SandboxOptions {
    pub fn leeway(&self) -> Leeway {
        let Self { allow_write, allow_read, pass_env, no_sandbox } = self.clone();
        let leeway =
            Leeway { is_confined: no_sandbox.then_some(false), allow_write, allow_read, pass_env };
        anchored(leeway, &std::env::current_dir().unwrap_or_default())
    }
}

/// `leeway`, with each relative path resolved against `folder`.
pub fn anchored(mut leeway: Leeway, folder: &Path) -> Leeway {
    for path in leeway.allow_write.iter_mut().chain(&mut leeway.allow_read) {
        let in_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
        let whole = in_home.map_or_else(|| folder.join(&path), |(rest, home)| home.join(rest));
        *path = whole.components().collect();
    }
    leeway
}
