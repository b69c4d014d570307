//! Ends a step if the process that started it dies, however it dies.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

use super::step::SHELL;

/// A shell that waits for this process to close its input.
pub(super) struct Tether(std::process::Child);

impl Tether {
    /// Starts the tether. It comes before the step and finds the group in the `status` file, so no
    /// death falls between the two.
    pub fn to(status: &Path) -> std::io::Result<Self> {
        const SCRIPT: &str = r#"read -r _; read -r _ <&1; read -r group <&1 || { sleep 1; read -r group <&1; } &&
            kill -s TERM -- "-$group" && sleep 2 && kill -s KILL -- "-$group""#;
        let mut shell = std::process::Command::new(SHELL);
        shell.args(["-c", SCRIPT]).current_dir("/").process_group(0);
        shell
            .stdin(Stdio::piped())
            .stdout(File::open(status)?)
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
