//! A server, a bare repository and some workers around a sandbox.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::flight::process::RUN;
use crate::flight::{held, mutating};
use crate::port::ReservedPort;
use crate::sandbox::{Run, Sandbox, eventually, find_program, skipped};

/// A process that ends with its test.
pub struct Owned(pub Child);

impl Owned {
    pub fn start(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

pub struct Rig {
    pub server: Option<Owned>,
    pub sandbox: Sandbox,
    port: ReservedPort,
    temporal: PathBuf,
}

impl Rig {
    pub fn new() -> Option<Self> {
        let Some(temporal) = find_program("temporal") else {
            skipped("temporal");
            return None;
        };
        let sandbox = Sandbox::with_repository();
        sandbox.sh(r#"git init -q --bare "$SANDBOX/remote.git""#).ok();
        let mut rig = Self { server: None, sandbox, port: ReservedPort::new(), temporal };
        rig.start_server();
        Some(rig)
    }

    /// Starts the server on its database file, and waits until it serves.
    pub fn start_server(&mut self) {
        let mut server = self.sandbox.program(&self.temporal);
        server.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "-n", "night"]);
        server.args(["--port", &self.port.number.to_string()]);
        self.server =
            Some(Owned::start(server.arg("-f").arg(self.sandbox.root.join("temporal.db"))));
        eventually("the server is up", || self.ask("workflow list").code == Some(0));
    }

    /// Runs Temporal's own command line against the server.
    pub fn ask(&self, arguments: &str) -> Run {
        let mut command = self.sandbox.program(&self.temporal);
        command.args(shlex::split(arguments).unwrap()).args(["--address", &self.address()]);
        self.sandbox.finish(&mut command)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port.number)
    }

    /// A worker's command. Its legs find its name in `$MACHINE`.
    pub fn worker_command(&self, name: &str, queue: &str) -> Command {
        let home = self.sandbox.root.join(name);
        std::fs::create_dir_all(&home).unwrap();
        let mut worker =
            self.sandbox.command(&format!("worker --temporal {} --queue {queue}", self.address()));
        worker.env("HOME", &home).env("CONTRAIL_HOME", home.join("contrail")).env("MACHINE", name);
        worker.current_dir(home);
        worker
    }

    pub fn worker(&self, name: &str) -> Owned {
        Owned::start(&mut self.worker_command(name, "legs"))
    }

    /// The arguments that fly `dag.json` on the pool.
    pub fn run(&self) -> String {
        format!("{RUN} --temporal {} --queue legs --remote ../remote.git", self.address())
    }

    /// Asserts that the flight has landed what a local run of [`diamond`] lands, each commit once.
    #[track_caller]
    pub fn assert_landed_the_diamond(&self) {
        let local = Sandbox::with_repository();
        diamond(&local);
        local.release("both");
        local.run(RUN).ok();
        let tree = |sandbox: &Sandbox| sandbox.git_says("ls-tree -r flight/p");
        assert_eq!(tree(&self.sandbox), tree(&local));
        assert_eq!(self.sandbox.landed_nodes(), ["first", "last", "left", "right"]);
        self.sandbox.assert_no_worktree_is_left();
        self.sandbox.run("verify").ok();
    }

    /// Waits until both sides of the [`diamond`] are at work, and the driver knows where.
    pub fn until_both_run(&self) -> Value {
        let places = || self.sandbox.status()["places"].clone();
        let is_taken = |node: &str| places()[node].as_str().is_some_and(|it| it.contains('@'));
        eventually("both sides run", || is_taken("left") && is_taken("right"));
        eventually("both sides have begun", || self.sandbox.launches().len() == 3);
        places()
    }
}

/// Four mutating legs, each building on those before. The middle two wait for `release("both")`.
pub fn diamond(sandbox: &Sandbox) {
    let side = |id: &str| mutating(id, &format!("{}\n(cat first; echo {id}) > {id}", held("both")));
    let legs = [
        mutating("first", "echo 1 > first"),
        side("left"),
        side("right"),
        mutating("last", "cat left right > last; rm first"),
    ];
    sandbox
        .plan(&legs, &[("first", "left"), ("first", "right"), ("left", "last"), ("right", "last")]);
}
