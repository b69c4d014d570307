//! The simulated machine, as the seams meet it: its clock, its processes and its power.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Command, Output};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fastrand::Rng;
use redb::StorageBackend;
use rustix::process::Pid;
use serde_json::Value;

use super::disk::{Disk, OpenFile};
use super::faults::{Fault, Faults};
use super::git::{BRANCH, Git};
use super::github::PullRequest;
use super::programs::Programs;
use super::stage;
use crate::flight::follow::Sight;
use crate::git::facts::{Change, Collected, CommitId, Edits, MergeRequest, Merged, TreeId};
use crate::worker::{Ending, Launch, Step, Watch};
use crate::{Error, Head, Result, Timestamp};

const TICK: Duration = Duration::from_millis(50);
/// 2027-01-02, shortly before midnight, so that some stories run into the next day.
const START_MILLIS: i64 = 1_798_934_398_000;
/// The faults stop by then, and everything has to be over well before the end.
const CALM_MILLIS: i64 = 15_000;
const END_MILLIS: i64 = 300_000;
pub const GITHUB_IS_DOWN: &str = "GitHub is down";

thread_local!(static CURRENT: RefCell<Option<World>> = const { RefCell::new(None) });

#[derive(Clone)]
pub struct World(Arc<Mutex<Host>>);

pub struct Host {
    pub rng: Rng,
    pub faults: Faults,
    pub disk: Disk,
    pub git: Git,
    pub pull: PullRequest,
    pub programs: Programs,
    pub elapsed_millis: i64,
    clock_behind_millis: i64,
    /// The contrail processes, innermost last: one may run while another waits.
    pub stack: Vec<u32>,
    pub killed: BTreeSet<u32>,
    /// The processes that have met an error of the disk's, and so have a reason to fail.
    pub excused: BTreeSet<u32>,
    /// A commit that was cut short may be there after all, and only the next writer finds out.
    pub is_in_doubt: bool,
    pub is_dark: bool,
    boots: u32,
    /// Faults that a story wants at set times, the last first.
    pub planned: Vec<(i64, Fault)>,
    /// The head after each commit that returned success.
    pub acknowledged: Vec<Head>,
}

/// What unwinds a process that has been killed.
pub struct Killed;

impl Host {
    pub fn is_dead(&self) -> bool {
        self.stack.last().is_some_and(|process| self.killed.contains(process))
    }

    pub fn suffer(&mut self, fault: Fault) {
        tracing::info!(?fault, at = self.elapsed_millis);
        match fault {
            Fault::Crash | Fault::CrashAtEffect => {
                self.killed.extend(self.stack.last());
                // Only the first process on the stack may wait, and so only that one starts programs.
                if self.stack.len() == 1 {
                    self.programs.end_tethered();
                }
            }
            Fault::PowerCut => {
                self.killed.extend(&self.stack);
                self.is_dark = true;
                self.disk.lose_power(&mut self.rng);
                self.boots += 1;
                self.git.lose_power(&mut self.rng);
                self.programs.lose_power();
            }
            Fault::FullDisk => self.disk.full_for_writes = self.rng.u32(1..6),
            Fault::ClockRunsBackwards => {
                self.clock_behind_millis += self.rng.choice([70, 3000, 90_000_000]).unwrap()
            }
            _ => {}
        }
    }

    fn risk(&mut self, candidates: &[Fault]) {
        self.faults.strike(candidates).into_iter().for_each(|fault| self.suffer(fault));
    }
}

impl World {
    /// Makes a new world, and makes it this thread's.
    pub(super) fn enter(mut rng: Rng) -> Self {
        let world = Self(Arc::new(Mutex::new(Host {
            faults: Faults::new(rng.fork()),
            disk: Disk::default(),
            git: Git::new(),
            pull: PullRequest::default(),
            programs: Programs::new(rng.fork()),
            elapsed_millis: 0,
            clock_behind_millis: 0,
            stack: Vec::new(),
            killed: BTreeSet::new(),
            excused: BTreeSet::new(),
            is_in_doubt: false,
            is_dark: false,
            boots: 0,
            planned: Vec::new(),
            acknowledged: Vec::new(),
            rng,
        })));
        CURRENT.set(Some(world.clone()));
        world
    }

    pub(super) fn leave() {
        CURRENT.set(None);
    }

    pub fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone)
    }

    pub(super) fn host(&self) -> MutexGuard<'_, Host> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn tick(&self) {
        let host = &mut *self.host();
        host.elapsed_millis += TICK.as_millis() as i64;
        assert!(
            host.elapsed_millis < END_MILLIS + host.programs.outage_millis.end,
            "liveness: the faults have stopped, and it does not end"
        );
        if host.elapsed_millis > CALM_MILLIS {
            host.faults.stop();
        }
        if host.faults.have_stopped() {
            host.clock_behind_millis = 0;
        }
        if let Some((_, fault)) = host.planned.pop_if(|(at, _)| *at <= host.elapsed_millis) {
            host.suffer(fault);
        }
        host.programs.run_until(host.elapsed_millis);
        host.risk(&[Fault::Crash, Fault::PowerCut, Fault::ClockRunsBackwards]);
    }

    /// Has an effect, unless the process is killed just before. It may be killed just after, too.
    fn effect<T>(&self, effect: impl FnOnce(&mut Host) -> T) -> T {
        let survive = || {
            self.end_if_killed();
            self.host().risk(&[Fault::CrashAtEffect, Fault::PowerCut]);
            self.end_if_killed();
        };
        survive();
        let outcome = effect(&mut self.host());
        survive();
        outcome
    }

    /// Has an effect on GitHub, which may refuse the request, or carry it out and lose the answer.
    ///
    /// A review comes late in a story, when the other faults are spent, so these do not count among them.
    fn on_github<T>(&self, effect: impl FnOnce(&mut Host) -> T) -> Result<T> {
        let is_up = |host: &mut Host| {
            let is_up = host.elapsed_millis > CALM_MILLIS || host.rng.u8(..6) > 0;
            is_up.then_some(()).ok_or_else(|| Error::failed(GITHUB_IS_DOWN))
        };
        self.effect(|host| {
            let answer = is_up(host).map(|()| effect(host))?;
            is_up(host).map(|()| answer)
        })
    }

    fn end_if_killed(&self) {
        if self.host().is_dead() {
            std::panic::resume_unwind(Box::new(Killed));
        }
    }
}

/// The seams.
impl World {
    pub fn now(&self) -> Timestamp {
        let host = self.host();
        Timestamp::from_unix_millis(START_MILLIS + host.elapsed_millis - host.clock_behind_millis)
    }

    pub fn boot_id(&self) -> String {
        self.host().boots.to_string()
    }

    pub fn sync_disk(&self) -> io::Result<()> {
        self.effect(|host| host.git.sync_folders());
        Ok(())
    }

    pub fn open(&self, real: &File) -> Arc<dyn StorageBackend> {
        Arc::new(OpenFile::new(self, real))
    }

    /// All that is in a database's file, free pages included.
    pub fn contents(&self, real: &Path) -> Vec<u8> {
        self.host().disk.contents(real).to_vec()
    }

    pub fn acknowledge(&self, head: Head) {
        self.host().acknowledged.push(head);
        self.host().is_in_doubt = false;
        self.effect(|_| ());
    }

    pub fn git(&self, command: &Command) -> Output {
        let run = |host: &mut Host| host.git.run(command);
        if Git::changes_something(command) {
            let output = self.effect(run);
            // A leg fails if the branch moves from under it time after time.
            if !output.status.success() && command.get_args().any(|word| word == BRANCH) {
                self.host().programs.excuse_repeats();
            }
            return output;
        }
        self.end_if_killed();
        run(&mut self.host())
    }

    pub fn ask_github(&self, path: &str, fields: Option<&Value>) -> Result<String> {
        let answer = |host: &mut Host| host.pull.answer(path, fields).to_string();
        if path == "graphql" { Ok(self.effect(answer)) } else { self.on_github(answer) }
    }

    pub fn look_at_github(&self) -> Result<Sight> {
        self.on_github(|host| host.pull.look(&mut host.rng))
    }

    pub fn push(&self, commit: &str) -> Result<Vec<String>> {
        self.on_github(|host| {
            let is_forced = !host.git.has_ancestor(commit, &host.pull.0.head);
            assert!(!is_forced, "follower: a push would be forced");
            host.pull.push(commit);
            Vec::new()
        })
    }

    /// Only a commit that a person has reset away is ever fetched, and [`Git`] has no merge commits.
    pub fn fetch(&self) -> Result<CommitId> {
        Err(Error::failed(GITHUB_IS_DOWN))
    }

    pub fn check_out(&self, path: &Path, commit: &str, tree: Option<&str>) -> Result<()> {
        self.effect(|host| host.git.check_out(path, commit, tree))
    }

    pub fn collect(&self, path: &Path) -> Result<Collected> {
        self.effect(|host| host.git.collect(path))
    }

    pub fn changes(&self, from: &str, to: &str) -> Vec<Change> {
        self.host().git.changes(from, to)
    }

    pub fn edited(&self, tree: &str, edits: &Edits) -> TreeId {
        self.host().git.edited(tree, edits)
    }

    pub fn merge(&self, request: &MergeRequest, work: &str) -> Merged {
        self.effect(|host| {
            let merged = host.git.merge(request, work);
            if !matches!(&merged, Merged::Clean(candidate) if candidate.marked.is_empty()) {
                host.programs.excuse_repeats();
            }
            merged
        })
    }

    /// One of an attempt's steps in git. It may hang before it has had its effect, or after.
    pub async fn unless_git_hangs<T>(&self, run: impl FnOnce() -> T) -> T {
        let risk = || async {
            if self.host().faults.strike(&[Fault::GitHangs]).is_some() {
                self.host().programs.excuse_repeats();
                std::future::pending::<()>().await;
            }
        };
        risk().await;
        let outcome = self.after_a_pause(run).await;
        risk().await;
        outcome
    }

    pub fn tmux(&self, command: &Command) -> Output {
        let output = self.effect(|host| host.programs.tmux(command, host.elapsed_millis));
        // A story has one launch among dozens of effects, so the moment before its seat is drawn out.
        (0..10).for_each(|_| self.effect(|_| ()));
        // Whoever has lived to see tmux return waits for the seat.
        self.host().programs.start_seats(i64::MAX);
        output
    }

    /// Starts a step's shell, which keeps `status` locked for as long as it lives.
    pub async fn run(
        &self,
        step: &Step,
        launch: Launch,
        (status, log): (File, File),
        watch: Watch<'_>,
    ) -> Ending {
        drop(log);
        let name = step.status.file_name().unwrap().to_str().unwrap();
        self.effect(|Host { programs, faults, git, elapsed_millis, .. }| {
            git.work_in(&launch.folder, name);
            let meddling = [Fault::Conflict, Fault::PersonCommits, Fault::PersonResets];
            let is_flight = launch.env.iter().any(|(key, _)| *key == "CONTRAIL_FLIGHT");
            match faults.strike(if is_flight { &meddling } else { &[] }) {
                Some(Fault::Conflict) if name.contains("@work") => {
                    git.commit_by_hand(Some(&launch.folder))
                }
                Some(Fault::PersonResets) => git.reset_by_hand(),
                Some(_) => git.commit_by_hand(None),
                None => {}
            }
            programs.spawn(&launch, name, status, faults, git, *elapsed_millis)
        });
        step.adopt(watch).await
    }

    pub fn end_group(&self, group: Option<Pid>) {
        self.end_if_killed();
        self.host().programs.kill(group);
    }

    /// Stands for another thread: other tasks get their turn first.
    pub async fn after_a_pause<T>(&self, run: impl FnOnce() -> T) -> T {
        tokio::task::yield_now().await;
        run()
    }

    /// Runs a future on the virtual clock, while the rest of the world goes on.
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let meanwhile = async {
            loop {
                tokio::time::sleep(TICK).await;
                self.tick();
                self.end_if_killed();
                stage::interlude();
                self.end_if_killed();
            }
        };
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().start_paused(true).build().unwrap().block_on(async {
            tokio::select! { biased; never = meanwhile => never, outcome = future => outcome }
        })
    }
}
