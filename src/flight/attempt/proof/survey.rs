//! How a leg has changed the tests and the code, as far as its files show, and the trees to try it on.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Split, Terms};
use crate::Result;
use crate::base::globs::Globs;
use crate::base::text;
use crate::base::toolchain::{Manifest, Reach, Role, RustFile};
use crate::flight::attempt::Job;
use crate::flight::state::proof::Snapshot;
use crate::git::facts::{Change, CommitId, Edit, Edits, Entry};

/// A repository, as far as a survey needs one.
pub trait Trees {
    fn has(&self, commit: &CommitId) -> Result<bool>;
    fn changes(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Change>>;
    /// The text of each blob, which is named by its id or as `COMMIT:PATH`.
    fn texts(&self, names: &[String]) -> Result<Vec<Option<String>>>;
    /// A commit on top of `base`, which no branch has.
    fn commit_with(&self, base: &CommitId, edits: &Edits) -> Result<CommitId>;
}

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The files in which it has changed the tests, without leave and with it.
    pub tests: Vec<String>,
    pub allowed: Vec<String>,
    pub workflows: Vec<String>,
    /// The ways in which it has changed the tests that no trial is needed to see.
    pub findings: Vec<String>,
    /// Whether the leg has touched tests that were there, and whether it has done more than add to them.
    pub edits_tests: bool,
    pub rewrites_tests: bool,
    /// Whether the tests have more in them than before.
    pub adds_cases: bool,
    /// Whether anything that the tests may depend on has changed.
    pub changes_code: bool,
    /// The new code with the tests as they were, unless those are the new tests.
    pub old_tests: Option<CommitId>,
    pub older_tests: Vec<OlderTests>,
    /// The old code with the new tests, if it has changed code and added to the tests.
    pub old_code: Option<CommitId>,
}

/// Tests that the flight holds every leg to.
#[derive(Clone, Debug)]
pub struct OlderTests {
    pub from: CommitId,
    pub on_new_code: CommitId,
    pub on_old_code: CommitId,
}

/// A change, with the texts of a file that may hold both tests and code.
struct Difference {
    change: Change,
    role: Role,
    before: String,
    after: String,
}

struct Surveyor<'a> {
    trees: &'a dyn Trees,
    split: Split,
    /// The plan's file, whose ticks are neither tests nor code.
    plan: Option<&'a str>,
    /// The names of the package scripts that the check reaches, before the leg or after it.
    scripts: BTreeSet<(PathBuf, String)>,
}

impl Survey {
    /// Compares `candidate` with the `tip` that it would land on.
    pub fn of(
        job: &Job,
        terms: &Terms,
        tip: &CommitId,
        candidate: &CommitId,
        trees: &dyn Trees,
    ) -> Result<Self> {
        let before =
            existing(&Snapshot { commit: tip.clone(), replaced: terms.own.clone() }, trees)?;
        let mut changes = changes(&before, candidate, trees)?;
        if job.merges.is_some() {
            changes = without_both_sides_kept(changes, trees)?;
        }
        let [old, new] =
            [&before, &Snapshot::of(candidate)].map(|it| reach(job, it, &changes, trees));
        let (old, new) = (old?, new?);
        let scripts = old.commands.keys().chain(new.commands.keys()).cloned().collect();
        let surveyor =
            Surveyor { trees, split: Split::of(job, &old), plan: job.plan.as_deref(), scripts };
        let may_change = Globs::new(&job.packet.node.may_change);
        let is_allowed =
            |it: &Difference| may_change.matches(&it.change.path) && it.role != Role::Workflow;
        let all = surveyor.read(changes)?;
        let (allowed, tests): (Vec<_>, Vec<_>) =
            all.iter().filter(|it| surveyor.changes_tests(it)).partition(|it| is_allowed(it));
        let names = |some: &[&Difference]| Vec::from_iter(some.iter().map(|it| it.change.name()));
        let is_code = |it: &Difference| match it.role {
            Role::Document => !tests.is_empty(),
            role => !role.is_test() && role != Role::Workflow,
        };
        let mut survey = Self {
            tests: names(&tests),
            allowed: names(&allowed),
            workflows: names(&Vec::from_iter(all.iter().filter(|it| it.role == Role::Workflow))),
            findings: [changed_commands(&old, &new, &tests), lost_rust_tests(&tests, &all)]
                .concat(),
            edits_tests: tests.iter().any(|it| it.change.before.exists()),
            rewrites_tests: tests
                .iter()
                .any(|it| it.rewrites() || old.files.contains(&it.change.path)),
            adds_cases: tests.iter().chain(&allowed).any(|it| it.adds_cases()),
            changes_code: all.iter().any(is_code),
            ..Self::default()
        };
        if job.checks().is_empty() {
            return Ok(survey);
        }

        let old_tests = surveyor.put_back(tests.iter().copied());
        survey.old_tests = surveyor.commit(candidate, &old_tests)?;
        let mut known = vec![Edits::new(), old_tests];
        for held in terms.held.iter().filter(|it| survey.changes_code && it.commit != *tip) {
            let is_held =
                |it: &&Difference| !is_allowed(it) && !terms.own.contains_key(&it.change.name());
            let on = |code| -> Result<Edits> {
                let differences =
                    surveyor.read(self::changes(&existing(held, trees)?, code, trees)?)?;
                Ok(surveyor.put_back(differences.iter().filter(is_held)))
            };
            let edits = if trees.has(&held.commit)? { on(candidate)? } else { Edits::new() };
            if !known.contains(&edits) {
                survey.older_tests.push(OlderTests {
                    from: held.commit.clone(),
                    on_new_code: trees.commit_with(candidate, &edits)?,
                    on_old_code: surveyor.commit(tip, &on(tip)?)?.unwrap_or_else(|| tip.clone()),
                });
                known.push(edits);
            }
        }
        if job.merges.is_none() && tests.iter().chain(&allowed).any(|it| it.has_new_lines()) {
            survey.old_code = surveyor.commit(candidate, &surveyor.old_code(&all, candidate)?)?;
        }
        Ok(survey)
    }
}

impl Surveyor<'_> {
    fn read(&self, mut changes: Vec<Change>) -> Result<Vec<Difference>> {
        changes.retain(|it| it.path.to_str() != self.plan);
        let is_mixed = |change: &Change| match self.split.role(&change.path) {
            Role::Manifest(_) | Role::Rust => true,
            _ => change.path.extension() == Some("rs".as_ref()),
        };
        let mixed = changes.iter().filter(|it| is_mixed(it));
        let ids = Vec::from_iter(
            mixed.flat_map(|it| [&it.before, &it.after]).map(|it| it.id.to_string()),
        );
        let mut texts = self.trees.texts(&ids)?.into_iter();
        let difference = |change: Change| {
            let [before, after] = [(); 2]
                .map(|()| is_mixed(&change).then(|| texts.next()?).flatten().unwrap_or_default());
            Difference { role: self.split.role(&change.path), change, before, after }
        };
        Ok(changes.into_iter().map(difference).collect())
    }

    fn changes_tests(&self, it: &Difference) -> bool {
        match it.role {
            Role::Manifest(manifest) => self.manifest_as_it_was(manifest, it).is_some(),
            Role::Rust => {
                it.rust().is_some_and(|[old, new]| (old.tests, old.items) != (new.tests, new.items))
            }
            role => role.is_test(),
        }
    }

    fn manifest_as_it_was(&self, manifest: Manifest, it: &Difference) -> Option<String> {
        let scripts = self.scripts.iter().filter(|(file, _)| *file == it.change.path);
        let scripts = scripts.map(|(_, name)| name.as_str()).collect();
        manifest.with_tests_of(&it.after, &it.before, &scripts).filter(|_| it.is_edit())
    }

    /// The edits that undo what `differences` do to the tests, and leave the code.
    fn put_back<'d>(&self, differences: impl Iterator<Item = &'d Difference>) -> Edits {
        let edit = |it: &Difference| match it.role {
            Role::Manifest(manifest) => {
                self.manifest_as_it_was(manifest, it).map(|text| it.with(text))
            }
            // A test that has moved to another file runs there.
            Role::Rust => {
                let [old, new] = it.rust().filter(|_| it.is_edit())?;
                let has_all = old.items.keys().all(|item| new.items.contains_key(item));
                (has_all && old.tests != new.tests).then(|| it.with(new.code + &old.tests))
            }
            // A module does nothing until one is declared, and that declaration may have to stay.
            Role::Cases if it.is_new_rust_module() => None,
            role => role.is_test().then(|| Edit::Entry(it.change.before.clone())),
        };
        differences.filter_map(|it| Some((it.change.path.clone(), edit(it)?))).collect()
    }

    /// The edits that undo what `differences` do to the code. The new tests keep their dependencies.
    fn old_code(&self, differences: &[Difference], candidate: &CommitId) -> Result<Edits> {
        let (mut edits, mut homeless) = (Edits::new(), Vec::new());
        for it in differences.iter().filter(|it| matches!(it.role, Role::Code | Role::Rust)) {
            let edit = match it.rust() {
                Some([old, new]) if it.is_edit() => {
                    (old.code.trim() != new.code.trim()).then(|| it.with(old.code + &new.tests))
                }
                rust => {
                    homeless.extend(
                        rust.map(|[_, new]| (&it.change.path, new.tests))
                            .filter(|it| !it.1.is_empty()),
                    );
                    Some(Edit::Entry(it.change.before.clone()))
                }
            };
            edits.extend(edit.map(|edit| (it.change.path.clone(), edit)));
        }
        // The tests of a new Rust file go into its crate's root, with nothing around them.
        for (number, (file, tests)) in homeless.into_iter().enumerate() {
            let roots =
                file.ancestors().skip(1).flat_map(|it| [it.join("lib.rs"), it.join("main.rs")]);
            let roots = Vec::from_iter(roots);
            let names =
                Vec::from_iter(roots.iter().map(|root| format!("{candidate}:{}", root.display())));
            let mut found = roots
                .into_iter()
                .zip(self.trees.texts(&names)?)
                .filter_map(|it| Some((it.0, it.1?)));
            let Some((root, text)) = found.next() else { continue };
            if let Edit::Text { text, .. } =
                edits.entry(root).or_insert(Edit::Text { mode: Entry::FILE, text })
            {
                *text += &format!("\n#[cfg(test)]\nmod new_tests_{number} {{{tests}}}\n");
            }
        }
        Ok(edits)
    }

    fn commit(&self, base: &CommitId, edits: &Edits) -> Result<Option<CommitId>> {
        (!edits.is_empty()).then(|| self.trees.commit_with(base, edits)).transpose()
    }
}

impl Difference {
    fn is_edit(&self) -> bool {
        self.change.before.exists() && self.change.after.exists()
    }

    fn with(&self, text: String) -> Edit {
        Edit::Text { mode: self.change.after.mode, text }
    }

    fn rust(&self) -> Option<[RustFile; 2]> {
        (self.role == Role::Rust)
            .then(|| [&self.before, &self.after].map(|text| RustFile::read(text)))
    }

    fn is_new_rust_module(&self) -> bool {
        let Change { path, before, .. } = &self.change;
        !before.exists()
            && path.extension() == Some("rs".as_ref())
            && path.iter().any(|it| it == "src")
    }

    /// A Rust file's tests cannot be rewritten unseen, since each is compared with what it was.
    fn rewrites(&self) -> bool {
        match self.role {
            Role::Cases => {
                self.change.before.exists() && (self.change.removed > 0 || self.change.added == 0)
            }
            role => role != Role::Rust,
        }
    }

    fn has_new_lines(&self) -> bool {
        match self.rust() {
            Some([old, new]) => old.tests != new.tests && !new.tests.is_empty(),
            None => self.role == Role::Cases && self.change.after.exists(),
        }
    }

    fn adds_cases(&self) -> bool {
        match self.rust() {
            Some([old, new]) => new.items.len() > old.items.len(),
            None => self.role == Role::Cases && self.change.added > self.change.removed,
        }
    }
}

/// Leaves out the conflicts that were resolved by keeping every line of both sides, and writing no other.
fn without_both_sides_kept(mut changes: Vec<Change>, trees: &dyn Trees) -> Result<Vec<Change>> {
    let ids = Vec::from_iter(
        changes.iter().flat_map(|it| [&it.before, &it.after]).map(|it| it.id.to_string()),
    );
    let mut texts = trees.texts(&ids)?.into_iter().map(Option::unwrap_or_default);
    changes.retain(|_| {
        let [before, after] = [(); 2].map(|()| texts.next().unwrap_or_default());
        let is_marker =
            |line: &&str| ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|it| line.starts_with(it));
        let (mut kept, known) = (after.lines(), BTreeSet::from_iter(before.lines().chain([""])));
        let keeps_all =
            before.lines().filter(|line| !is_marker(line)).all(|line| kept.any(|it| it == line));
        !(before.lines().any(|line| is_marker(&line))
            && keeps_all
            && after.lines().all(|line| known.contains(line)))
    });
    Ok(changes)
}

/// `snapshot`, without the commits that a rebase has taken from the repository.
fn existing(snapshot: &Snapshot, trees: &dyn Trees) -> Result<Snapshot> {
    let mut snapshot = snapshot.clone();
    for commit in BTreeSet::from_iter(snapshot.replaced.values().cloned()) {
        if !trees.has(&commit)? {
            snapshot.replaced.retain(|_, source| *source != commit);
        }
    }
    Ok(snapshot)
}

fn changes(from: &Snapshot, to: &CommitId, trees: &dyn Trees) -> Result<Vec<Change>> {
    let mut all = Vec::new();
    for source in BTreeSet::from_iter(from.replaced.values().chain([&from.commit])) {
        all.extend(
            trees
                .changes(source, to)?
                .into_iter()
                .filter(|it| from.source_of(&it.name()) == source),
        );
    }
    Ok(all)
}

/// What the job's checks reach in `snapshot`. Only the packages that have changed can differ.
fn reach(job: &Job, snapshot: &Snapshot, changes: &[Change], trees: &dyn Trees) -> Result<Reach> {
    let is_package =
        |it: &&Change| it.before.exists() && it.after.exists() && it.path.ends_with("package.json");
    let packages = Vec::from_iter(changes.iter().filter(is_package).map(|it| it.path.clone()));
    let error = RefCell::new(None);
    let read = |file: &Path| {
        let file = file.to_string_lossy();
        let texts = trees.texts(&[format!("{}:{file}", snapshot.source_of(&file))]);
        texts.map_err(|it| error.replace(Some(it))).ok()?.pop()?
    };
    let checks = Vec::from_iter(job.checks().into_iter().map(|check| check.script));
    let reach =
        Reach::of(&checks, job.workdir.as_deref().unwrap_or_default().as_ref(), &packages, &read);
    error.into_inner().map_or(Ok(reach), Err)
}

fn changed_commands(old: &Reach, new: &Reach, tests: &[&Difference]) -> Vec<String> {
    let is_in_tests = |file: &PathBuf| tests.iter().any(|it| it.change.path == *file);
    let keys = BTreeSet::from_iter(old.commands.keys().chain(new.commands.keys()));
    let changed = keys
        .into_iter()
        .filter(|key| is_in_tests(&key.0) && old.commands.get(*key) != new.commands.get(*key));
    let changed = changed.map(|(file, name)| format!("{name} in {}", file.display()));
    let scripts = tests
        .iter()
        .filter(|it| it.change.removed > 0 && old.shell_scripts.contains(&it.change.path));
    let all = Vec::from_iter(changed.chain(scripts.map(|it| it.change.name())));
    Vec::from_iter(
        (!all.is_empty()).then(|| format!("the check runs other commands: {}", text::list(all))),
    )
}

/// A test that has moved to another file is not lost.
fn lost_rust_tests(tests: &[&Difference], all: &[Difference]) -> Vec<String> {
    let mut present = BTreeMap::new();
    for it in all.iter().filter(|it| !matches!(it.role, Role::Manifest(_))) {
        let whole =
            (it.role == Role::Cases).then(|| format!("#[cfg(test)] mod all {{{}\n}}", it.after));
        present.append(&mut RustFile::read(whole.as_ref().unwrap_or(&it.after)).items);
    }
    let lost = |it: &&Difference| {
        let [old, _] = it.rust()?;
        let names = Vec::from_iter(
            old.items.iter().filter(|(item, _)| !present.contains_key(*item)).map(|it| it.1),
        );
        (!names.is_empty())
            .then(|| format!("it edited or deleted {} in {}", text::list(names), it.change.name()))
    };
    tests.iter().filter_map(lost).collect()
}
