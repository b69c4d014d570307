//! Merges a leg's work into a commit without a checkout, and reports what the result would do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::call::{fields, path_list, path_of};
use super::facts::{Candidate, Change, CommitId, Diff, Edit, Entry, MergeRequest, Merged, TreeId};
use super::{Repository, branch_ref};
use crate::base::error::IoContext;
use crate::base::limits;
use crate::testing::seam::seam;
use crate::{Digest, Error, Result};

/// How much of a conflict is quoted.
const HUNK_FILES: usize = 10;
const HUNK_LINES: usize = 200;

impl Repository {
    pub fn merge(&self, request: &MergeRequest) -> Result<Merged> {
        let MergeRequest { tip, onto, branch, start, message, restore, work, parent, plan } =
            request;
        let work = self
            .commit_of(&work.as_deref().map(String::from).unwrap_or_else(|| branch_ref(branch)))?;
        let work = work.ok_or_else(|| Error::failed(format!("the branch {branch} is gone")))?;
        seam!(|world| Ok(world.merge(request, &work)));
        let (mut sides, mut lifted) = ([tip.clone(), work.clone()], Vec::new());
        if let Some(plan) = plan
            && let Some(base) =
                start.clone().map_or_else(|| self.merge_base(tip, &work), |it| Ok(Some(it)))?
        {
            lifted = self.lift_ticks(plan, &base, &mut sides)?;
        }
        // A rewritten branch, or a worker's own merges, would make git choose another base.
        if let Some(start) = start
            && self.git(["merge-base", "--all"]).args(&sides).commit()?.as_ref() != Some(start)
        {
            for side in &mut sides {
                *side = self.commit(
                    &format!("{side}^{{tree}}"),
                    std::slice::from_ref(start),
                    "To merge",
                )?;
            }
        }
        let flags = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"];
        let (code, output) = self.git(flags).args(&sides).exiting(&[0, 1])?;
        let mut rows = fields(&output).map(|row| String::from_utf8_lossy(row).into_owned());
        let tree =
            rows.next().ok_or_else(|| Error::failed(format!("git cannot merge {branch}")))?;
        let tree =
            if restore.is_empty() { tree.into() } else { self.restored(&tree, tip, restore)? };
        let (file, marks) =
            plan.as_ref().map(|it| (it.file.as_str(), it.marks.as_slice())).unwrap_or_default();
        let tree = self.ticked(tree, file, &lifted)?;
        if code == 1 {
            let files: Vec<String> = rows.collect();
            let hunks =
                self.hunks(&tree, &files).replace(&*sides[0], onto).replace(&*sides[1], branch);
            let commit = |(message, parent): (&String, &CommitId)| {
                self.commit(&tree, &[tip.clone(), parent.clone()], message)
            };
            let commit = message.as_ref().zip(parent.as_ref()).map(commit).transpose()?;
            return Ok(Merged::Conflict { tree, commit, files, hunks });
        }
        let mut candidate =
            Candidate { changes: self.changes(tip, &tree)?, tree, work, ..Candidate::default() };
        if let Some((message, parent)) = message.as_ref().zip(parent.as_ref()) {
            // A worker answers only for what is in neither parent.
            if candidate.work != *parent {
                let own = BTreeSet::from_iter(
                    self.changes(parent, &candidate.tree)?.into_iter().map(|it| it.path),
                );
                candidate.changes.retain(|change| own.contains(&change.path));
                self.examine(tip, &mut candidate)?;
            }
            candidate.commit = Some(self.commit_to_land(
                &candidate.tree,
                &[tip.clone(), parent.clone()],
                message,
            )?);
        } else if let Some(message) = message.as_ref().filter(|_| !candidate.changes.is_empty()) {
            self.examine(tip, &mut candidate)?;
            let tree = self.ticked(candidate.tree.clone(), file, marks)?;
            candidate.commit =
                Some(self.commit_to_land(&tree, std::slice::from_ref(tip), message)?);
        }
        Ok(Merged::Clean(candidate))
    }

    /// `tree`, with `files` as they are in the commit `from`.
    fn restored(&self, tree: &str, from: &str, files: &[String]) -> Result<TreeId> {
        let changes = self.changes(from, tree)?.into_iter();
        let changes = changes.filter(|it| it.before.exists() && files.contains(&it.name()));
        self.edited(tree, &changes.map(|it| (it.path, Edit::Entry(it.before))).collect())
    }

    /// Writes the difference from the commit `from` to `to`, for a reader. A binary file is only
    /// named, with the ids of both its versions.
    pub fn write_diff(&self, from: &str, to: &str, file: &Path) -> Result<Diff> {
        let commit = self.commit_of(to)?.ok_or_else(|| Error::failed(format!("{to} is gone")))?;
        let flags = ["diff-tree", "--patch", "--full-index", "--ignore-submodules=none"];
        // A running reviewer is found again by this file's digest, so it is never half written.
        let draft = file.with_added_extension("draft");
        self.git(flags).args([from, &commit, "--output"]).args([&draft]).bytes()?;
        std::fs::rename(&draft, file).doing("write", file)?;
        let bytes = file.metadata().doing("read", file)?.len() as usize;
        Ok(Diff { commit, digest: Digest::of_file(file)?, bytes })
    }

    pub fn changes(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        seam!(|world| Ok(world.changes(from, to)));
        let flags = ["diff-tree", "-r", "-z", "--raw", "--numstat", "--ignore-submodules=none"];
        Ok(parse_changes(&self.on_objects(flags).args([from, to]).bytes()?))
    }

    /// [`changes`](Self::changes), without reading the files to count their lines.
    pub(super) fn changed_entries(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        let flags = ["diff-tree", "-r", "-z", "--raw", "--ignore-submodules=none", from, to];
        Ok(parse_changes(&self.on_objects(flags).bytes()?))
    }

    /// Writes the difference between two trees as a patch that `git apply` takes.
    pub fn write_patch(&self, from: &str, to: &str, file: &Path) -> Result<()> {
        let call = self.git(["diff-tree", "--patch", "--binary", from, to, "--output"]);
        call.args([file]).bytes().map(drop)
    }

    /// The lines from each opening conflict marker to its closing one, under their file's name.
    fn hunks(&self, tree: &str, files: &[String]) -> String {
        let mut quoted = Vec::new();
        for file in files.iter().take(HUNK_FILES) {
            let text =
                self.run(["cat-file", "blob", &format!("{tree}:{file}")]).unwrap_or_default();
            let (mut is_inside, before) = (false, quoted.len());
            for (number, line) in (1..).zip(text.lines()) {
                if !is_inside && line.starts_with("<<<<<<<") {
                    quoted.push(format!("{file}:{number}"));
                    is_inside = true;
                }
                quoted.extend(is_inside.then(|| line.to_owned()));
                is_inside &= !line.starts_with(">>>>>>>");
            }
            if quoted.len() == before {
                quoted.push(format!("{file}: deleted or moved on one side, or not text"));
            }
            quoted.truncate(HUNK_LINES);
        }
        quoted.join("\n")
    }

    fn examine(&self, tip: &str, candidate: &mut Candidate) -> Result<()> {
        let Candidate { tree, changes, .. } = &*candidate;
        // `--check` honours the attribute by which a project says that a file holds markers on purpose.
        let flags = ["diff-tree", "-r", "--check", "-G^(<<<<<<<+|>>>>>>>+)( |$)", tip, tree];
        let (_, report) = self.git(flags).env("LC_ALL", "C").exiting(&[0, 2])?;
        let report = String::from_utf8_lossy(&report);
        let places = report.lines().filter_map(|it| it.strip_suffix(": leftover conflict marker"));
        let marked: BTreeSet<&str> = places.filter_map(|it| Some(it.rsplit_once(':')?.0)).collect();
        let marked = changes.iter().map(Change::name).filter(|it| marked.contains(&**it)).collect();

        let link = |it: &Change| {
            Ok((it.path.clone(), path_of(&self.git(["cat-file", "blob", &it.after.id]).bytes()?)))
        };
        let links = changes.iter().filter(|it| it.after.mode == Entry::SYMLINK).map(link);
        let links = links.collect::<Result<_>>()?;
        let added: Vec<&Change> = changes.iter().filter(|it| !it.before.exists()).collect();
        let (overwritten, lookalikes) =
            (self.overwritten(&added)?, self.lookalikes(tip, tree, &added)?);
        let oversized = self.oversized(changes)?;
        *candidate = Candidate {
            marked,
            oversized,
            links,
            overwritten,
            lookalikes,
            ..std::mem::take(candidate)
        };
        Ok(())
    }

    fn oversized(&self, changes: &[Change]) -> Result<Vec<String>> {
        let files =
            || changes.iter().filter(|it| it.after.exists() && it.after.mode != Entry::SUBMODULE);
        let ids = String::from_iter(files().map(|it| format!("{}\n", it.after.id)));
        let sizes = self.git(["cat-file", "--batch-check=%(objectsize)"]).input(ids).text()?;
        let is_large =
            |size: &str| size.parse().is_ok_and(|it: u64| it > limits::LANDED_FILE_BYTES);
        Ok(files()
            .zip(sizes.lines())
            .filter(|(_, size)| is_large(size))
            .map(|(it, _)| it.name())
            .collect())
    }

    /// What the checkout ignores, and has where one of the `added` files or its folder would go.
    fn overwritten(&self, added: &[&Change]) -> Result<Vec<String>> {
        let in_the_way = |change: &&Change| {
            let mut parts: Vec<&Path> = change.path.ancestors().collect();
            parts.pop();
            let kind = |part| self.root.join(part).symlink_metadata().map(|it| it.is_dir());
            let first = parts
                .into_iter()
                .rev()
                .find(|it| *it == change.path || !kind(*it).unwrap_or(false));
            // Overwriting a file with the same content is no loss, as when a project begins to
            // track its lock file.
            let is_same = |path: &&Path| {
                let hashed = self.git(["hash-object", "--"]).args([path]).text();
                **path == change.path && hashed.is_ok_and(|id| change.after.id == id.as_str())
            };
            first.filter(|first| kind(*first).is_ok() && !is_same(first)).map(Path::to_owned)
        };
        let present: BTreeSet<PathBuf> = added.iter().filter_map(in_the_way).collect();
        if present.is_empty() {
            return Ok(Vec::new());
        }
        let call = self.git(["check-ignore", "-z", "--stdin"]).input(path_list(present));
        let (_, ignored) = call.exiting(&[0, 1])?;
        Ok(fields(&ignored).map(|path| String::from_utf8_lossy(path).into_owned()).collect())
    }

    fn lookalikes(
        &self,
        tip: &str,
        tree: &str,
        added: &[&Change],
    ) -> Result<Vec<(String, String)>> {
        if added.is_empty() {
            return Ok(Vec::new());
        }
        let listed = self.run(["ls-tree", "-r", "-t", "-z", "--name-only", tree])?;
        let mut by_lower_case: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        listed
            .split('\0')
            .for_each(|it| by_lower_case.entry(it.to_lowercase()).or_default().push(it));
        let with_other = |name: String| {
            let other = by_lower_case.get(&name.to_lowercase())?.iter().find(|it| **it != name)?;
            Some((name, (*other).to_owned()))
        };
        let names: BTreeSet<&Path> = added.iter().flat_map(|it| it.path.ancestors()).collect();
        let pairs = names.iter().map(|name| name.display().to_string()).filter_map(with_other);
        let is_new =
            |name: &String| self.run(["cat-file", "-e", &format!("{tip}:{name}")]).is_err();
        Ok(pairs.filter(|(name, _)| is_new(name)).collect())
    }
}

/// Reads `--raw -z` rows, and then any `--numstat` rows, which come in the same order.
pub(super) fn parse_changes(output: &[u8]) -> Vec<Change> {
    let (mut rows, mut changes, mut counted) = (fields(output), Vec::<Change>::new(), 0);
    while let Some(row) = rows.next() {
        let row = String::from_utf8_lossy(row);
        let cells: Vec<&str> = row.split([' ', '\t']).collect();
        let entry = |mode: &str, id: &str| Entry {
            mode: u32::from_str_radix(mode.trim_start_matches(':'), 8).unwrap_or_default(),
            id: id.into(),
        };
        match cells[..] {
            [old_mode, new_mode, old_id, new_id, _] if row.starts_with(':') => {
                changes.push(Change {
                    path: path_of(rows.next().unwrap_or_default()),
                    before: entry(old_mode, old_id),
                    after: entry(new_mode, new_id),
                    ..Change::default()
                })
            }
            [added, removed, ..] => {
                if let Some(change) = changes.get_mut(counted) {
                    // A binary file has dashes for counts.
                    change.added = added.parse().unwrap_or_default();
                    change.removed = removed.parse().unwrap_or_default();
                }
                counted += 1;
            }
            _ => {}
        }
    }
    changes
}
