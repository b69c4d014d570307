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

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn a_step_that_names_its_group_just_after_its_starter_has_died_is_still_ended() {
        let mut status = tempfile::NamedTempFile::new().unwrap();
        writeln!(status, "the first line").unwrap();
        let mut step =
            std::process::Command::new("sleep").arg("20").process_group(0).spawn().unwrap();
        let mut tether = Tether::to(status.path()).unwrap();
        drop(tether.0.stdin.take());
        std::thread::sleep(std::time::Duration::from_millis(100));
        writeln!(status, "{}", step.id()).unwrap();
        assert_eq!(step.wait().unwrap().signal(), Some(15));
    }
}
