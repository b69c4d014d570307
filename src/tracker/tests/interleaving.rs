//! Commands, editors and crashes in any order, through a real journal and real files.

use std::collections::BTreeSet;
use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::awkward_line;
use crate::system::files;
use crate::testing::seeded::seeded;
use crate::tracker::decide::Words;
use crate::tracker::live::{Mode, OpenTracker, Paths};
use crate::tracker::trim::Policy;
use crate::{Actor, ErrorKind, Journal};

#[derive(Clone, Debug)]
enum Step {
    /// If it `crashes`, it commits and writes no file.
    Run { command: Command, target: Index, crashes: bool },
    /// An editor loads the file afresh.
    Open(usize),
    /// An editor changes its buffer at a line, and saves.
    Save(usize, Change, Index),
    /// The last buffer to be saved is saved again, as it is.
    SaveAgain,
}

#[derive(Clone, Copy, Debug)]
enum Command {
    Add,
    Done,
    Reopen,
    Wait,
    Take,
    Trim,
    Restore,
}

#[derive(Clone, Copy, Debug)]
enum Change {
    /// Types a line that begins so, and ends in a mark of its own.
    Type(&'static str),
    Paste(&'static str),
    Extend,
    /// Deletes this many lines.
    Delete(usize),
    Move(Index),
}

fn step() -> impl Strategy<Value = Step> {
    use Command::*;
    let command = prop::sample::select(vec![Add, Add, Done, Reopen, Wait, Take, Trim, Restore]);
    let starts = vec!["", "- [ ] ", "**2026-03-01 — ", "**2026-03-02 [session a] ", "## "];
    let change = prop_oneof![
        5 => prop::sample::select(starts).prop_map(Change::Type),
        3 => awkward_line().prop_map(Change::Paste),
        2 => Just(Change::Extend),
        2 => (1..5_usize).prop_map(Change::Delete),
        1 => any::<Index>().prop_map(Change::Move),
    ];
    prop_oneof![
        3 => (command, any::<Index>(), prop::bool::weighted(0.3))
            .prop_map(|(command, target, crashes)| Step::Run { command, target, crashes }),
        1 => (0..2_usize).prop_map(Step::Open),
        1 => Just(Step::SaveAgain),
        4 => (0..2_usize, change, any::<Index>()).prop_map(|(editor, change, at)| Step::Save(editor, change, at)),
    ]
}

struct World<'a> {
    tracker: OpenTracker<'a>,
    buffers: [Vec<String>; 2],
    last_saver: usize,
    /// Each added entry and each typed line has a mark, such as `(m7)`.
    marks: usize,
    /// The marks that nobody has deleted.
    owed: BTreeSet<String>,
    ids: Vec<String>,
}

impl World<'_> {
    fn mark(&mut self) -> String {
        self.marks += 1;
        let mark = format!("(m{})", self.marks);
        self.owed.insert(mark.clone());
        mark
    }

    fn file(&self) -> String {
        fs::read_to_string(&self.tracker.paths.tracker).unwrap()
    }

    fn open(&mut self, editor: usize) {
        self.buffers[editor] = self.file().lines().map(String::from).collect();
    }

    fn run(&mut self, command: Command, target: Index, crashes: bool) {
        let archive = self.tracker.paths.archive();
        let (file, archived) = (self.file(), files::names_in(&archive).unwrap());
        let (id, mode) = (self.ids.get(target.index(self.ids.len().max(1))).cloned(), Mode::Apply);
        let id = id.unwrap_or("none".into());
        let tight = Policy { max_lines: 12, min_entries: 1, ..Policy::DEFAULT };
        let outcome = match command {
            Command::Add => {
                let words = Words::new(&self.mark(), "").unwrap();
                self.ids.push(self.tracker.add(&words, None, &[]).unwrap().entry.0);
                Ok(())
            }
            Command::Done => self.tracker.done(&id, mode).map(drop),
            Command::Reopen => self.tracker.reopen(&id, mode).map(drop),
            Command::Wait => self.tracker.wait(&id, Some("ci"), mode).map(drop),
            Command::Take => self.tracker.take(&id, &"b".parse().unwrap(), true, mode).map(drop),
            Command::Trim => self.tracker.trim(&tight, mode).map(drop),
            Command::Restore => self.tracker.restore(&id, mode).map(drop),
        };
        if let Err(error) = outcome {
            let is_aimed_badly = [ErrorKind::NotFound, ErrorKind::Input].contains(&error.kind());
            assert!(is_aimed_badly || error.to_string().contains("is done"), "{error}");
        }
        if crashes {
            fs::write(&self.tracker.paths.tracker, file).unwrap();
            for name in
                files::names_in(&archive).unwrap().iter().filter(|name| !archived.contains(name))
            {
                fs::remove_file(archive.join(name)).unwrap();
            }
        }
    }

    fn save(&mut self, editor: usize, change: Change, at: Index) {
        // What one editor overwrites of another's before any command has run is beyond help.
        if std::mem::replace(&mut self.last_saver, editor) != editor {
            self.check();
        }
        let mut buffer = std::mem::take(&mut self.buffers[editor]);
        buffer.push(String::new());
        let at = at.index(buffer.len());
        match change {
            Change::Type(start) => buffer.insert(at, format!("{start}{}", self.mark())),
            Change::Paste(line) => buffer.insert(at, line.into()),
            Change::Extend => buffer[at] += &format!(" {}", self.mark()),
            Change::Delete(lines) => {
                let deleted: String = buffer.drain(at..buffer.len().min(at + lines)).collect();
                self.owed.retain(|mark| !deleted.contains(mark));
            }
            Change::Move(to) => {
                let line = buffer.remove(at);
                buffer.insert(to.index(buffer.len() + 1), line);
            }
        }
        fs::write(&self.tracker.paths.tracker, buffer.join("\n")).unwrap();
        self.buffers[editor] = buffer;
    }

    fn save_again(&mut self) {
        let buffer = self.buffers[self.last_saver].join("\n");
        let [once, twice] = [(); 2].map(|()| {
            fs::write(&self.tracker.paths.tracker, &buffer).unwrap();
            self.tracker.read().unwrap().document
        });
        assert_eq!(once, twice, "a second save changed something: {buffer}");
    }

    /// Asserts that the tracker and its archive, as files, hold every mark that is owed.
    fn check(&mut self) {
        let tracker = self.tracker.read().unwrap();
        let (archive, mut all) = (self.tracker.paths.archive(), self.file());
        assert_eq!(all, tracker.text());
        let read = |name| fs::read_to_string(archive.join(name)).unwrap();
        all.extend(files::names_in(&archive).unwrap().into_iter().map(read));
        self.owed.iter().for_each(|mark| assert!(all.contains(mark), "{mark} is lost from {all}"));
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn no_entry_and_no_typed_line_is_ever_lost(steps in vec(step(), 1..30)) {
        let folder = tempfile::tempdir().unwrap();
        let journal = Journal::new(folder.path().join("journal"), Actor::person("tester"));
        let paths = Paths { tracker: folder.path().join("inflight.md"), ..Paths::default() };
        let mut tracker = OpenTracker::new(&journal.store, paths, journal.actor.clone());
        tracker.change(Mode::Create, |_| Ok(())).unwrap();
        let mut world = World {
            tracker,
            buffers: Default::default(),
            last_saver: 0,
            marks: 0,
            owed: BTreeSet::new(),
            ids: Vec::new(),
        };
        (0..2).for_each(|editor| world.open(editor));
        for step in steps {
            match step {
                Step::Run { command, target, crashes } => world.run(command, target, crashes),
                Step::Open(editor) => world.open(editor),
                Step::Save(editor, change, at) => world.save(editor, change, at),
                Step::SaveAgain => world.save_again(),
            }
        }
        world.check();
    }
}
