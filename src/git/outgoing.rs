//! What a person does with a flight's result: reading it, pushing it, and clearing up after it.

use std::path::Path;
use std::time::Duration;

use super::facts::{CommitId, MergeRequest, Merged};
use super::{Repository, branch_ref};
use crate::base::{credential, text};
use crate::testing::seam::seam;
use crate::{Error, Result};

const PUSH_LIMIT: Duration = Duration::from_secs(900);

/// The flags with which `git diff` and `git log` print a diff as git's defaults have it.
pub(super) const PLAIN_DIFF: [&str; 6] = [
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--find-renames",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

/// How much of a difference to show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Patch,
    Stat,
}

impl Detail {
    pub(super) fn flag(self) -> &'static str {
        if self == Self::Stat { "--stat=100" } else { "--patch" }
    }
}

/// One commit, with what it changed.
pub struct Patch {
    pub commit: CommitId,
    pub author: String,
    pub subject: String,
    pub diff: Vec<u8>,
}

impl Repository {
    /// Each of `commits` that the repository has. That of a merge is what it changed beyond git's own merge.
    pub fn patches(&self, commits: &[&CommitId]) -> Result<Vec<Patch>> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let shown = self
            .git([
                "log",
                "--no-walk=unsorted",
                "--ignore-missing",
                "--stdin",
                "--no-show-signature",
                "--format=%ncommit %H%n%an%n%s",
                "--diff-merges=remerge",
            ])
            .args(PLAIN_DIFF)
            .args(["--patch"]);
        let shown =
            shown.input(String::from_iter(commits.iter().map(|it| format!("{it}\n")))).bytes()?;
        // No line of a diff is blank, so a blank line before the word starts a commit.
        let shown = String::from_utf8_lossy(&shown);
        let patches = shown.split("\n\ncommit ").filter_map(|part| {
            let mut lines = part.trim_start_matches("\ncommit ").splitn(4, '\n');
            let (commit, author, subject) =
                (lines.next()?.into(), lines.next()?.into(), lines.next()?.into());
            Some(Patch {
                commit,
                author,
                subject,
                diff: lines.next().unwrap_or_default().trim_start().into(),
            })
        });
        Ok(patches.collect())
    }

    /// The difference between two commits, whatever the user has configured for `git diff`.
    pub fn difference(&self, from: &str, to: &str, detail: Detail) -> Result<Vec<u8>> {
        self.git(["diff-tree", "-r", "--find-renames", detail.flag(), from, to, "--"]).bytes()
    }

    /// [`difference`](Self::difference), in `files` alone.
    pub fn difference_in(&self, from: &str, to: &str, files: &[String]) -> Result<Vec<u8>> {
        self.git(["--literal-pathspecs", "diff-tree", "-r", "--patch", from, to, "--"])
            .args(files)
            .bytes()
    }

    pub fn stat_of_patch(&self, file: &Path) -> Result<Vec<u8>> {
        self.git(["apply", "--stat", "--"]).args([file]).bytes()
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Result<Option<CommitId>> {
        self.git(["merge-base", one, other]).commit()
    }

    /// The commits that `tip` has and `base` has not and that pass `filters`, newest first.
    pub fn commits_where(&self, base: &str, tip: &str, filters: &[&str]) -> Result<Vec<CommitId>> {
        let call = self.git(["rev-list", "--ignore-missing", "--fixed-strings"]).args(filters);
        Ok(call
            .args([tip, &format!("^{base}"), "--"])
            .text()?
            .lines()
            .map(CommitId::from)
            .collect())
    }

    /// The commits on the way from `base` to `tip` that change one of `files`, newest first.
    pub fn commits_touching(&self, base: &str, tip: &str, files: &[&str]) -> Result<Vec<CommitId>> {
        let call = self.git([
            "--literal-pathspecs",
            "rev-list",
            "--ignore-missing",
            "--first-parent",
            tip,
            &format!("^{base}"),
            "--",
        ]);
        Ok(call.args(files).text()?.lines().map(CommitId::from).collect())
    }

    /// The remote's branch that `branch` follows, as `origin/main`, and where that was last seen.
    pub fn upstream_of(&self, branch: &str) -> Result<Option<(String, CommitId)>> {
        let asked = self.git([
            "rev-parse",
            "--abbrev-ref",
            "--verify",
            "--end-of-options",
            &format!("{branch}@{{upstream}}"),
        ]);
        let (0, name) = asked.exiting(&[0, 1, 128])? else { return Ok(None) };
        let name = String::from_utf8_lossy(&name).trim().to_owned();
        Ok(self.commit_of(&name)?.map(|commit| (name, commit)))
    }

    /// Whether merging `commit` into `target` would change nothing, as after a squash.
    pub fn adds_nothing(&self, commit: &str, target: &str) -> Result<bool> {
        if self.is_ancestor(commit, target)? {
            return Ok(true);
        }
        let merge = ["merge-tree", "--write-tree", "--allow-unrelated-histories", target, commit];
        let tree = self.run(["rev-parse", &format!("{target}^{{tree}}")])?;
        Ok(self.git(merge).answer()? == Some(tree))
    }

    /// Whether `target` has what `commit` changed, whatever came before that.
    pub fn has_change_of(&self, commit: &CommitId, target: &CommitId) -> Result<bool> {
        let start = self.commit_of(&format!("{commit}^"))?;
        let pick = MergeRequest {
            tip: target.clone(),
            work: Some(commit.clone()),
            start,
            ..MergeRequest::default()
        };
        Ok(matches!(self.merge(&pick)?, Merged::Clean(it) if it.changes.is_empty()))
    }

    /// The full names of the local and remote branches that have `commit`.
    pub fn branches_with(&self, commit: &str) -> Result<Vec<String>> {
        let flags = ["for-each-ref", "--format=%(refname)", "--contains", commit];
        let names = self.git(flags).args(["refs/heads", "refs/remotes"]).text()?;
        Ok(names.lines().map(String::from).collect())
    }

    /// The space that is taken by what `commit` has, and `others` have not.
    pub fn bytes_only_in(&self, commit: &str, others: &[&str]) -> Result<u64> {
        let flags = ["rev-list", "--disk-usage", "--objects", "--ignore-missing", commit, "--not"];
        let call = self.git(flags).args(["--missing=allow-any"]).args(others);
        Ok(call.text()?.parse().unwrap_or(0))
    }

    /// The remote that was `asked` for, or else the one that a new branch is pushed to.
    pub fn remote(&self, asked: Option<&str>) -> Result<String> {
        let all = self.run(["remote"])?;
        let all: Vec<&str> = all.lines().collect();
        let configured = self.git(["config", "remote.pushDefault"]).answer()?;
        let only = all.first().copied().filter(|_| all.len() == 1);
        let usual = [configured.as_deref(), Some("origin"), only];
        let name = asked.or(usual.into_iter().flatten().find(|name| all.contains(name)));
        match name.filter(|name| all.contains(name)) {
            Some(name) => Ok(name.into()),
            None if all.is_empty() => Err(Error::input("this repository has no remote to push to")
                .hint("add one with `git remote add origin URL`")),
            None => Err(Error::input("it is not clear which remote to push to")
                .hint(format!("give --remote one of {}", text::quoted_list(all)))),
        }
    }

    /// Where a remote is pushed to, where it is fetched from, and its address before any rewriting.
    pub fn urls_of(&self, remote: &str) -> Result<[String; 3]> {
        let push = self.run(["remote", "get-url", "--push", "--", remote])?;
        let written =
            self.git(["config", &format!("remote.{remote}.url")]).answer()?.unwrap_or_default();
        Ok([push, self.run(["remote", "get-url", "--", remote])?, written])
    }

    pub fn is_branch_name(&self, name: &str) -> Result<bool> {
        Ok(self.git(["check-ref-format", &branch_ref(name)]).answer()?.is_some())
    }

    /// Brings a remote's branch up to date here, and gives its commit. `remote` may be a URL.
    pub fn fetch(&self, remote: &str, branch: &str) -> Result<CommitId> {
        seam!(|world| world.fetch());
        let (patient, name) =
            (self.within(PUSH_LIMIT), format!("refs/contrail/fetched-{}", fastrand::u32(..)));
        let fetch = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--",
            remote,
            &format!("+{}:{name}", branch_ref(branch)),
        ];
        patient.git(fetch).env("SSH_ASKPASS_REQUIRE", "force").bytes()?;
        let commit = self.commit_of(&name)?;
        self.run(["update-ref", "-d", &name])?;
        commit.ok_or_else(|| Error::failed(format!("{remote} has no branch {branch}")))
    }

    /// Fetches the remote's branch that `branch` follows, if it follows one.
    pub fn fetch_upstream(&self, branch: &str) -> Result<()> {
        let both = self.run([
            "for-each-ref",
            "--format=%(upstream:remotename) %(upstream:remoteref)",
            &branch_ref(branch),
        ])?;
        let upstream = both.split_once(" refs/heads/").filter(|(remote, _)| *remote != ".");
        upstream.map_or(Ok(()), |(remote, branch)| self.fetch(remote, branch).map(drop))
    }

    /// Moves a remote's branch forward to `commit`, and never back or aside. Gives what the remote said.
    /// The user's hooks run, because Git LFS uploads its files from one.
    pub fn push(&self, remote: &str, commit: &str, branch: &str) -> Result<Vec<String>> {
        seam!(|world| world.push(commit));
        let (patient, spec) = (self.within(PUSH_LIMIT), format!("{commit}:{}", branch_ref(branch)));
        let push = ["push", "--porcelain", "--no-follow-tags", "--", remote, &spec];
        // With no terminal of its own, ssh would wait for ever for a passphrase.
        let output = patient.as_user(push).env("SSH_ASKPASS_REQUIRE", "force").finish()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if output.status.success() {
            Ok(said
                .lines()
                .filter_map(|it| it.strip_prefix("remote:"))
                .map(|it| credential::excerpt(it, 300))
                .filter(|it| !it.is_empty())
                .collect())
        } else if said.lines().any(|line| line.starts_with('!') && line.contains("[rejected]")) {
            let [remote, word] = [remote, branch].map(text::shell_word);
            Err(Error::refused(format!("{branch} on {remote} has commits that the flight has not, and a push is never forced"))
                .hint(format!("to take them in, run `git fetch {remote}` and `contrail flight sync FLIGHT --from {remote}/{word}`"))
                .hint("or push under another name, with --head"))
        } else {
            Err(Error::failed(format!("git push failed: {}", credential::excerpt(&said, 1500)))
                .hint("mend what git says; it cannot ask for a password here, so use a credential helper or ssh-agent"))
        }
    }
}
