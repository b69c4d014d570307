//! A throwaway home and workspace in which the real binary runs with a cleared environment.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Once;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

pub const CONTRAIL: &str = env!("CARGO_BIN_EXE_contrail");

pub struct Sandbox {
    _folder: TempDir,
    /// Holds the home, the workspace and a link to the journal. Commands find it in `$SANDBOX`.
    pub root: PathBuf,
    /// Where commands run. The space in its name is on purpose.
    pub workspace: PathBuf,
    /// What every command gets on top of the usual variables.
    pub variables: Vec<(&'static str, String)>,
}

impl Sandbox {
    pub fn new() -> Self {
        stop_passing_on_ignored_signals();
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("s");
        let workspace = root.join("work space");
        for made in [&root, &workspace, &root.join("home"), &root.join("bin"), &root.join("tmp")] {
            fs::create_dir(made).unwrap();
        }
        std::os::unix::fs::symlink(CONTRAIL, root.join("bin/contrail")).unwrap();
        std::os::unix::fs::symlink("../journal", root.join("journal")).unwrap();
        // Only the system's folders are on the path, so that no installed agent can be reached.
        if let Some(git) = find_program("git") {
            std::os::unix::fs::symlink(git, root.join("bin/git")).unwrap();
        }
        Self { _folder: folder, root, workspace, variables: Vec::new() }
    }

    /// `CONTRAIL_HOME`. It is outside the root, so that a confined command may be let write there.
    pub fn journal_home(&self) -> PathBuf {
        self.root.with_file_name("journal")
    }

    /// Lets confined commands leave notes for the test in `$SANDBOX`. The tests of the sandbox itself do without.
    pub fn let_workers_take_notes(&self) {
        let file = self.journal_home().join("contrail.toml");
        if !file.exists() {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(self.journal_home()).unwrap();
            fs::write(file, format!("flight.allow_write = [{:?}]\n", self.root)).unwrap();
        }
    }

    /// Any program, set up to run in the workspace.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", format!("{}:/usr/bin:/bin", self.root.join("bin").display()))
            .env("HOME", self.root.join("home"))
            .env("TMPDIR", self.root.join("tmp"))
            .env("CONTRAIL_HOME", self.journal_home())
            .env("SANDBOX", &self.root)
            .env("USER", "tester")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .envs(self.variables.iter().cloned())
            .current_dir(&self.workspace)
            .stdin(Stdio::null());
        command
    }

    /// `contrail` with these arguments, which are split as a shell would split them.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(CONTRAIL);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.finish(&mut self.command(arguments))
    }

    pub fn run_with_input(&self, arguments: &str, input: impl AsRef<[u8]>) -> Run {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        std::io::Seek::rewind(&mut file).unwrap();
        self.finish(self.command(arguments).stdin(file))
    }

    /// Runs a shell script, in which `contrail` is the binary under test.
    pub fn sh(&self, script: &str) -> Run {
        self.finish(self.program("/bin/sh").args(["-ec", script]))
    }

    pub fn finish(&self, command: &mut Command) -> Run {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        let run = Run {
            line: format!("{:?}", command.get_args()),
            code: status.code(),
            stdout: text(stdout),
            stderr: text(stderr),
        };
        assert!(!run.stderr.contains("panicked"), "{run:#?}");
        run
    }

    /// Writes a file, by a path relative to the workspace.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.workspace.join(path).exists()
    }

    pub fn head(&self) -> String {
        self.run("head").ok().stdout.trim().to_owned()
    }

    /// The events that `log` gives with these flags.
    pub fn events(&self, flags: &str) -> Vec<Value> {
        self.run(&format!("log --json {flags}")).ok().json_lines()
    }

    /// Asserts that a command fails with `code`, gives a hint, and leaves the journal as it was.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, code: i32) -> Run {
        let before = self.head();
        let run = self.run(arguments).exits(code).says("hint: ");
        assert_eq!(self.head(), before, "{run:#?}");
        run
    }
}

/// A new field that is stamped with an old format would make an older build call the journal damaged.
impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() || !self.journal_home().join("journal.redb").is_file() {
            return;
        }
        // Some tests leave a journal that cannot be read to its end, and some remove the workspace.
        let mut log = self.command("log --json");
        let log = log.current_dir(&self.root).env("CONTRAIL_LOCK_WAIT_SECS", "1").output().unwrap();
        let lines = String::from_utf8_lossy(&log.stdout);
        for line in lines.lines().filter(|line| !line.contains(r#","stream":"note/"#)) {
            crate::schemas::assert_fits_its_format(&serde_json::from_str(line).unwrap());
        }
    }
}

#[derive(Debug)]
pub struct Run {
    line: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}{}", self.line, self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that `text` is on stdout or stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let Self { line, stdout, stderr, .. } = &self;
        assert!(
            stdout.contains(text) || stderr.contains(text),
            "no {text:?} from {line}\n{stdout}{stderr}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// `nohup` and `&` make a process ignore signals, and its children inherit that. A handler that does
/// nothing has the same effect here, and is not inherited.
fn stop_passing_on_ignored_signals() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let _inside = runtime.enter();
        for kind in [SignalKind::hangup(), SignalKind::interrupt(), SignalKind::terminate()] {
            let script = format!("kill -{} $$", kind.as_raw_value());
            if Command::new("/bin/sh").args(["-c", &script]).status().unwrap().success() {
                drop(signal(kind).unwrap());
            }
        }
    });
}

/// Waits for something that another process does. The bound only turns a hang into a failure.
#[track_caller]
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < Duration::from_secs(90), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A number that a variable of whoever runs the tests may change.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// A program on the path of whoever runs the tests.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// Says that this test cannot run here. It writes past the harness, which hides what passing tests print.
pub fn skipped(for_want_of: &str) {
    assert!(std::env::var_os("CONTRAIL_TEST_NO_SKIPS").is_none(), "this test needs {for_want_of}");
    let thread = std::thread::current();
    let _ = writeln!(
        std::io::stderr(),
        "skipped {}: it needs {for_want_of}",
        thread.name().unwrap_or_default()
    );
}
