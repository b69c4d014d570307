//! Finds the commits that a worker made in its private repository, and copies them to the user's.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::Checkout;
use super::facts::CommitId;
use super::refs::parse_refs;
use crate::Result;
use crate::base::error::IoContext;

pub(super) struct OwnCommits {
    /// See [`Collected`](super::facts::Collected) for these two.
    pub parents: Vec<CommitId>,
    pub strays: Vec<CommitId>,
    /// Where `HEAD` left the history of the starting commit, if it does not have that commit.
    pub forked_at: Option<CommitId>,
}

impl Checkout {
    /// `tree` is what the worker's files amount to. A stray commit of that very tree adds nothing.
    pub(super) fn own_commits(&self, start: &str, tree: &str) -> Result<OwnCommits> {
        let mut found =
            OwnCommits { parents: vec![start.into()], strays: Vec::new(), forked_at: None };
        let git_dir = self.git_dir();
        let Ok(head) = fs::read_to_string(git_dir.join("HEAD")) else { return Ok(found) };
        if head.trim() == start && !git_dir.join("logs").exists() && !has_objects(&git_dir) {
            return Ok(found);
        }
        let git = |words: &[&str]| self.as_worker("".as_ref(), words.iter().copied());
        let head = git(&["rev-parse", "--quiet", "--verify", "HEAD^{commit}"]).commit()?;
        let (tips, known) = self.tips_and_known()?;
        let exclusions: String =
            known.iter().map(String::as_str).chain([start]).map(|id| format!("^{id}\n")).collect();
        let wanted: String = tips
            .iter()
            .map(String::as_str)
            .chain(head.as_deref())
            .map(|id| format!("{id}\n"))
            .collect();
        let list = ["rev-list", "--ignore-missing", "--no-commit-header", "--format=%H %T %P"];
        let rows = git(&list).args(["--stdin"]).input(wanted + &exclusions).text()?;
        let rows: Vec<Vec<&str>> =
            rows.lines().map(|row| row.split_whitespace().collect()).collect();

        let below: BTreeSet<&str> =
            rows.iter().flat_map(|row| row.iter().skip(2)).copied().collect();
        for row in rows.iter().rev() {
            let [id, its_tree, ref parents @ ..] = row[..] else { continue };
            let adds_nothing = its_tree == tree && parents.len() < 2;
            if !below.contains(id) && Some(id) != head.as_deref() && !adds_nothing {
                found.strays.push(id.into());
            }
        }
        let is_own = |head: &&CommitId| rows.iter().any(|row| row.first() == Some(&head.as_str()));
        if let Some(head) = head.as_ref().filter(|head| **head != start) {
            let base = git(&["merge-base", start, head]).commit()?;
            if base.as_deref() != Some(start) {
                found.forked_at = base;
            } else if is_own(&head) {
                found.parents.clear();
            }
        }
        let own_head = head.as_ref().filter(is_own);
        found.parents.extend(own_head.cloned());
        self.copy_to_user(found.strays.iter().chain(own_head), &exclusions).map(|()| found)
    }

    /// Every commit that a ref or a head has ever been at here, and those that came from elsewhere.
    fn tips_and_known(&self) -> Result<(BTreeSet<String>, BTreeSet<String>)> {
        let git_dir = self.git_dir();
        let format = "--format=%(objectname) %(refname)";
        let now = parse_refs(&self.as_worker("".as_ref(), ["for-each-ref", format]).text()?);
        let note = self.note("refs");
        let then = parse_refs(&fs::read_to_string(&note).doing("read", &note)?);
        let (fetched, own): (Vec<_>, Vec<_>) =
            now.into_iter().partition(|(name, _)| name.starts_with("refs/remotes/"));
        let known: BTreeSet<_> =
            then.into_values().chain(fetched.into_iter().map(|it| it.1)).collect();

        let mut tips: BTreeSet<String> = own.into_iter().map(|(_, id)| id).collect();
        // Reflogs, the heads of linked worktrees, and what a rebase or a merge has stashed.
        let places = ["logs/HEAD", "logs/refs/heads", "logs/refs/stash", "worktrees"]
            .into_iter()
            .chain(["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"]);
        for file in places.flat_map(|it| walkdir::WalkDir::new(git_dir.join(it))).flatten() {
            let is_file = file.file_type().is_file();
            let text = is_file
                .then(|| fs::read(file.path()).doing("read", file.path()))
                .transpose()?
                .unwrap_or_default();
            let text = String::from_utf8_lossy(&text);
            let words = text.lines().flat_map(|line| line.split(' ').take(2));
            tips.extend(words.filter(|word| is_object_id(word)).map(String::from));
        }
        Ok((&tips - &known, known))
    }

    fn copy_to_user<'a>(
        &self,
        commits: impl Iterator<Item = &'a CommitId>,
        exclusions: &str,
    ) -> Result<()> {
        let wanted: String = commits.map(|id| format!("{id}\n")).collect();
        if wanted.is_empty() || !has_objects(&self.git_dir()) {
            return Ok(());
        }
        let list = ["rev-list", "--objects", "--ignore-missing", "--missing=allow-any", "--stdin"];
        let objects = self.as_worker("".as_ref(), list).input(wanted + exclusions).bytes()?;
        // Made beside its place, so that git can rename it there whatever disk the folder is on.
        let packs = self.repository.common_dir()?.join("objects/pack/pack");
        let source = format!("\"{}\"", self.git_dir().join("objects").display());
        let pack = self.repository.git(["pack-objects", "--quiet", "--non-empty"]).args([packs]);
        pack.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", source).input(objects).bytes().map(drop)
    }
}

/// A new private repository has nothing under `objects` but `info`.
fn has_objects(git_dir: &Path) -> bool {
    fs::read_dir(git_dir.join("objects")).is_ok_and(|entries| entries.count() > 1)
}

fn is_object_id(word: &str) -> bool {
    matches!(word.len(), 40 | 64)
        && word.bytes().all(|byte| byte.is_ascii_hexdigit())
        && word.bytes().any(|byte| byte != b'0')
}
