//! Plays the stories, one command at a time, each in a process of its own.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};
use std::sync::Once;

use fastrand::Rng;
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

use super::World;
use super::stories::{Story, Turn};
use super::world::Killed;
use crate::{Actor, ErrorKind, Journal};

thread_local!(static PLAYING: RefCell<Weak<Stage>> = const { RefCell::new(Weak::new()) });

pub struct Stage {
    pub world: World,
    pub root: PathBuf,
    pub stories: Vec<RefCell<Part>>,
    /// The unsynced files as they were when the system last wrote them back.
    written_back: RefCell<BTreeMap<PathBuf, Vec<u8>>>,
    _folder: TempDir,
}

pub struct Part {
    pub story: Box<dyn Story>,
    is_over: bool,
}

/// While a process waits, another story may go on.
pub fn interlude() {
    let stage = PLAYING.with_borrow(Weak::upgrade).unwrap();
    if stage.world.host().rng.u8(..6) == 0 {
        stage.take_turn();
    }
}

impl Stage {
    pub fn set(seed: u64, cast: fn(&World, &Path, &mut Rng) -> Vec<Box<dyn Story>>) -> Rc<Self> {
        stay_interruptible();
        let folder = tempfile::tempdir().unwrap();
        let (root, mut rng) = (folder.path().canonicalize().unwrap(), Rng::with_seed(seed));
        // The names of new streams come from this thread's generator.
        fastrand::seed(rng.u64(..));
        let world = World::enter(rng.fork());
        let stories = cast(&world, &root, &mut rng).into_iter();
        let stories = stories.map(|story| RefCell::new(Part { story, is_over: false })).collect();
        let stage = Rc::new(Self {
            world,
            root,
            stories,
            written_back: RefCell::default(),
            _folder: folder,
        });
        PLAYING.set(Rc::downgrade(&stage));
        stage
    }

    pub fn journal(&self) -> Journal {
        Journal::new(self.root.join("home"), Actor::person("tester"))
    }

    pub fn play(&self) {
        self.play_to_the_end();
        self.world.host().faults.stop();
        self.world.host().disk.full_for_writes = 0;
        // A fault may have undone the last of a story's files, which its next command writes again.
        self.stories.iter().for_each(|part| part.borrow_mut().is_over = false);
        self.play_to_the_end();
    }

    fn play_to_the_end(&self) {
        while self.stories.iter().any(|part| !part.borrow().is_over) {
            self.take_turn();
            self.boot();
            self.world.tick();
            self.boot();
        }
    }

    fn take_turn(&self) {
        let (process, may_wait, began_in_doubt, mut rng) = {
            let mut host = self.world.host();
            (host.rng.u32(1..), host.stack.is_empty(), host.is_in_doubt, host.rng.fork())
        };
        let idle = self.stories.iter().filter_map(|part| part.try_borrow_mut().ok());
        let able: Vec<_> =
            idle.filter(|part| !part.is_over && (may_wait || !part.story.waits())).collect();
        let Some(mut part) = rng.choice(able) else { return };

        self.world.host().stack.push(process);
        let journal = self.journal();
        let turn = Turn { journal: &journal, rng: &mut rng, may_wait };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| part.story.go_on(turn)));
        drop(journal);
        let mut host = self.world.host();
        host.stack.pop();
        match outcome {
            Err(panic) if !panic.is::<Killed>() => panic::resume_unwind(panic),
            _ if host.killed.contains(&process) => {}
            Ok(Ok(is_over)) => part.is_over = is_over,
            Ok(Err(error))
                if error.kind() != ErrorKind::Damaged && host.excused.contains(&process) => {}
            // The command decided on what it had read, and that commit then overtook it.
            Ok(Err(error)) if error.kind() == ErrorKind::Refused && began_in_doubt => {
                host.is_in_doubt = false;
            }
            failed => panic!("a command failed, and not for a fault of its own: {failed:?}"),
        }
    }

    /// After a power cut, a file that was not synced is as it was, or older, or empty.
    fn boot(&self) {
        let (mut host, mut written_back) = (self.world.host(), self.written_back.borrow_mut());
        if std::mem::take(&mut host.is_dark) {
            for file in self.unsynced_files() {
                let older = written_back.get(&file).cloned();
                if let Some(bytes) = host.rng.choice([None, older, Some(Vec::new())]).flatten() {
                    // By way of a new file, since some are read-only.
                    fs::remove_file(&file).and_then(|()| fs::write(&file, bytes)).unwrap();
                }
            }
        } else if host.rng.u8(..8) == 0 && !host.faults.have_stopped() {
            let files = self.unsynced_files().into_iter();
            *written_back = files.map(|file| (file.clone(), fs::read(file).unwrap())).collect();
        }
    }

    /// Every projection, the head file, and the status of each step.
    fn unsynced_files(&self) -> Vec<PathBuf> {
        const ENDINGS: [&str; 6] =
            [".md", "/dag.json", "/state.json", "/mission.json", "/head", ".status"];
        let is_unsynced =
            |path: &str| path.contains("/steps/") || ENDINGS.iter().any(|it| path.ends_with(it));
        let entries = walkdir::WalkDir::new(&self.root).sort_by_file_name().into_iter().flatten();
        let files =
            entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
        files.filter(|file| is_unsynced(&file.to_string_lossy())).collect()
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        World::leave();
    }
}

/// A driver takes over the signals that end a process, and here that process is the whole test.
fn stay_interruptible() {
    static WATCHED: Once = Once::new();
    let watch = async {
        let mut terminate = signal(SignalKind::terminate()).unwrap();
        tokio::select! { _ = tokio::signal::ctrl_c() => {}, _ = terminate.recv() => {} }
        std::process::exit(130)
    };
    WATCHED.call_once(|| drop(std::thread::spawn(|| crate::worker::block_on::<()>(watch))));
}
