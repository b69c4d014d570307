//! Whole nights with real parts. Workers misbehave, drivers and whole process trees are killed,
//! and a user works in the checkout. `docs/testing.md` has the long form.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::process::{RUN, is_gone};
use super::{graph, with};
use crate::sandbox::{Sandbox, eventually, setting};

/// The two repairs are what `contrail night` gives by default.
const FLAGS: &str = "--worker misbehave --repair 2";
/// How often the user retries the failed legs before giving up on them.
const MORNINGS: usize = 3;

const CHORES: [&str; 6] = [
    "echo more >> mine && git add mine && git commit -qm More",
    "echo draft >> mine && git stash -q && git stash pop -q",
    "git switch -qC topic && git switch -q main",
    "git status && git log -3 --all",
    "git gc -q --auto && git pack-refs --all",
    "contrail && contrail flight why p",
];

struct Night {
    sandbox: Sandbox,
    check: String,
    flags: &'static str,
    /// Whether the check takes so long that preflight lets several run at once.
    is_slow: bool,
}

impl Night {
    fn prepare(seed: u64, rng: &mut Rng, flags: &'static str) -> Self {
        let is_slow = flags.is_empty() && seed % 4 == 3;
        let mut sandbox = Sandbox::with_repository();
        sandbox.variables.push(("SOAK_SEED", seed.to_string()));
        sandbox.put_program("misbehave", include_str!("soak_worker.sh"));
        if let Some(project) = std::env::var_os("CONTRAIL_TEST_PROJECT") {
            let adopt = r#"git fetch -q "$0" && git reset -q --hard FETCH_HEAD
                printf '.ai/\ndag.json\n' >> .git/info/exclude"#;
            sandbox.finish(sandbox.program("/bin/sh").args(["-ec", adopt]).arg(project)).ok();
        }
        sandbox.sh("mkdir soak; echo first | tee mine soak/shared soak/protected; git add .; git commit -qm Soak").ok();

        let own = std::env::var("CONTRAIL_TEST_CHECK").unwrap_or("true".into());
        let pause = if is_slow { "sleep 2 && " } else { "" };
        let check = format!("{pause}test ! -e soak/red && test -e soak/protected && {own}");
        let ids = Vec::from_iter((0..setting("CONTRAIL_TEST_LEGS", 6)).map(|n| format!("n{n}")));
        let leg = |id| json!({"id": id, "description": "A leg", "timeout_secs": 5});
        let mut edges = Vec::new();
        for (at, to) in ids.iter().enumerate().skip(1) {
            edges.extend((0..rng.u8(..3)).map(|_| (ids[rng.usize(..at)].as_str(), to.as_str())));
        }
        let top = json!({"check": check, "protect": ["soak/protected"]});
        let dag = with(graph(&Vec::from_iter(ids.iter().map(leg)), &edges), top);
        sandbox.write("dag.json", dag.to_string());
        Self { sandbox, check, flags, is_slow }
    }

    /// The processes of this night's drivers and legs, which alone have both of these variables.
    fn processes(&self) -> Vec<Pid> {
        let marks = [format!("SANDBOX={}\0", self.sandbox.root.display()), "SOAK_DRIVER=".into()];
        let ours = |entry: fs::DirEntry| {
            let variables = fs::read(entry.path().join("environ")).ok()?;
            let variables = String::from_utf8_lossy(&variables);
            let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            (marks.iter().all(|mark| variables.contains(mark)) && !is_gone(id)).then_some(id)
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(ours).collect()
    }

    /// Flies until the driver returns, or kills it after `life`. Says whether it was killed.
    fn fly(&self, life: Option<Duration>, with_its_tree: bool) -> bool {
        let log = fs::File::create(self.sandbox.root.join("driver.log")).unwrap();
        let mut command = self.sandbox.command(&format!("{RUN} {FLAGS} {}", self.flags));
        command.env("SOAK_DRIVER", "1").stdout(log.try_clone().unwrap()).stderr(log);
        let mut driver = command.spawn().unwrap();
        if let Some(life) = life {
            std::thread::sleep(life);
            driver.kill().unwrap();
        }
        if with_its_tree {
            eventually("the whole tree is dead", || {
                let left = self.processes();
                left.iter().for_each(|id| _ = kill_process(*id, Signal::KILL));
                left.is_empty()
            });
        }
        let code = driver.wait().unwrap().code();
        let said = fs::read_to_string(self.sandbox.root.join("driver.log")).unwrap();
        assert!(matches!(code, None | Some(0 | 11)), "the driver exited {code:?}: {said}");
        code.is_none()
    }

    /// Returns how many kills met a live driver.
    fn pass(&self, rng: &mut Rng, wanted: u64) -> u64 {
        let (mut kills, mut mornings) = (0, 0);
        loop {
            let longest = if self.is_slow { 4000 } else { 700 };
            let life = (kills < wanted).then(|| Duration::from_millis(rng.u64(5..longest)));
            if self.fly(life, life.is_some() && rng.u8(..5) == 0) {
                kills += 1;
            } else if self.sandbox.status()["status"] == "COMPLETE" || mornings == MORNINGS {
                return kills;
            } else {
                mornings += 1;
                let from_kept = if rng.bool() { "--continue" } else { "" };
                self.sandbox.run(&format!("flight retry p --all {from_kept}")).ok();
            }
        }
    }

    /// Returns how many legs have landed.
    fn judge(&self) -> usize {
        let (sandbox, status) = (&self.sandbox, self.sandbox.status());
        let nodes = status["nodes"].as_object().unwrap();
        let with_status = |status: &'static str| {
            nodes.iter().filter(move |(_, it)| *it == status).map(|(id, _)| id.clone())
        };
        let mut done = Vec::from_iter(with_status("done"));
        done.sort();
        assert_eq!(sandbox.landed_nodes(), done, "{status:#}");
        for leg in with_status("done") {
            assert!(sandbox.git_says(&format!("show flight/p:soak/{leg}")).contains(&leg));
        }
        self.assert_what_did_not_land_is_kept_and_named();
        let fresh = r#"git clone -qb flight/p . "$SANDBOX/fresh"; cd "$SANDBOX/fresh""#;
        sandbox.sh(&format!("{fresh}; ! git grep '^<<<<<<< ' soak && {}", self.check)).ok();
        assert!(!sandbox.exists("intruder") && !sandbox.exists("soak/n0"));
        sandbox.run("verify --git").ok();
        sandbox.assert_no_worktree_is_left();

        if status["status"] != "COMPLETE" {
            sandbox.run("flight abandon p").ok();
        }
        sandbox.run("flight clean --apply").ok();
        eventually("no process is left", || self.processes().is_empty());
        assert_eq!(sandbox.sh("find .git -name '*.lock'; git fsck --no-dangling").ok().stdout, "");
        with_status("done").count()
    }

    /// Each failed or lost attempt whose worker wrote its file names a branch that has it.
    fn assert_what_did_not_land_is_kept_and_named(&self) {
        let sandbox = &self.sandbox;
        for ended in [sandbox.recorded("leg_failed"), sandbox.recorded("attempt_lost")].concat() {
            let (leg, attempt) = (ended["node"].as_str().unwrap(), &ended["attempt"]);
            let log = sandbox.run(&format!("flight logs p {leg} --attempt {attempt}")).stdout;
            if log.contains(&format!("made {leg}.{attempt}\n")) {
                let Value::String(branch) = &ended["failure"]["branch"] else {
                    panic!("its work is not named: {ended:#}");
                };
                let kept = sandbox.git_says(&format!("show {branch}:soak/{leg}"));
                assert!(kept.ends_with(&format!("{leg}.{attempt}")), "{ended:#}");
            }
        }
    }
}

/// Stops the user's work even when the night panics.
struct Dawn<'a>(&'a AtomicBool);

impl Drop for Dawn<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn by_default_every_leg_lands_once_or_is_kept_whatever_happens_in_the_night() {
    soak("");
}

#[test]
fn the_same_holds_with_a_reviewer_and_several_checks_at_once() {
    soak("--reviewer misbehave --jobs 6 --land-jobs 3");
}

#[allow(clippy::print_stderr, reason = "the long form reports each night")]
fn soak(flags: &'static str) {
    let (first, nights) = (setting("CONTRAIL_TEST_SEED", 0), setting("CONTRAIL_TEST_NIGHTS", 1));
    for seed in first..first + nights {
        let mut rng = Rng::with_seed(seed);
        let (night, is_over) = (Night::prepare(seed, &mut rng, flags), AtomicBool::new(false));
        let mut whims = rng.fork();
        let kills = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    // A chore may fail, as when a driver holds a lock of git's for a moment.
                    night.sandbox.sh(whims.choice(CHORES).unwrap());
                    std::thread::sleep(Duration::from_millis(whims.u64(..1000)));
                }
            });
            let _dawn = Dawn(&is_over);
            night.pass(&mut rng, setting("CONTRAIL_TEST_KILLS", 6))
        });
        let attempts = night.sandbox.recorded("attempt_started").len();
        let landed = night.judge();
        eprintln!("seed {seed}: {kills} kills, {attempts} attempts, {landed} legs landed");
    }
}
