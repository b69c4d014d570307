//! Whatever a worker does to git, its own work lands or is kept, and nothing of the user's changes.
//!
//! The pool's tests fly the same cases.

use serde_json::json;

use self::Outcome::{Fails, Lands};
use super::kept::{USERS_STATE, each};
use super::process::RUN;
use super::{graph, mutating, with};
use crate::sandbox::Sandbox;

pub struct Case {
    pub name: &'static str,
    /// What the user does before the flight.
    given: &'static str,
    /// The script of the leg `a`. It starts after another leg has landed the file `earlier`.
    work: &'static str,
    check: Option<&'static str>,
    outcome: Outcome,
    /// Text that has to be in the places that `why` names.
    kept: &'static [&'static str],
}

enum Outcome {
    /// The leg is done, and has changed just these files.
    Lands(&'static [&'static str]),
    /// The leg fails, and `why` says this.
    Fails(&'static str),
}

const fn case(name: &'static str, work: &'static str, outcome: Outcome) -> Case {
    Case { name, given: "", work, check: None, outcome, kept: &[] }
}

/// A pool's worker has no identity, and none of the user's branches.
const PRELUDE: &str = r#"
    export GIT_AUTHOR_NAME=worker GIT_AUTHOR_EMAIL=worker@localhost GIT_EDITOR=true
    export GIT_COMMITTER_NAME=worker GIT_COMMITTER_EMAIL=worker@localhost
    start=$(git rev-parse HEAD)
    commit() { echo "$2" > "$1"; git add "$1"; git commit -qm "Write $1"; }
    diverge() { commit f theirs; git branch theirs; git checkout -q --detach $start; commit f ours; }
    fill_lib() { git -c protocol.file.allow=always submodule -q update --init; }
"#;

const SUBMODULE: &str = r#"
    git init -q -b main ../lib; echo old > ../lib/f; git -C ../lib add f
    git -C ../lib -c user.name=tester -c user.email=tester@localhost commit -qm Lib
    git -c protocol.file.allow=always submodule -q add "$SANDBOX/lib" lib; git commit -qm Submodule"#;

const USERS_STASH: &str = "echo private >> f; git stash -q";

pub const INNER_REPOSITORIES: &[Case] = &[
    Case {
        given: SUBMODULE,
        kept: &["precious", "outer"],
        ..case(
            "a file in an empty submodule",
            "echo outer > g; echo precious >> lib/f",
            Fails("lib"),
        )
    },
    Case {
        given: SUBMODULE,
        kept: &["precious"],
        ..case("an edit in a submodule", "fill_lib; echo precious >> lib/f", Fails("lib"))
    },
    Case {
        given: SUBMODULE,
        kept: &["precious"],
        ..case("a new file in a submodule", "fill_lib; echo precious > lib/new", Fails("lib"))
    },
    Case {
        given: SUBMODULE,
        kept: &["precious"],
        ..case(
            "a commit in a submodule",
            "fill_lib; cd lib; commit f precious; echo x > f; git commit -qam Later",
            Fails("lib"),
        )
    },
    Case {
        given: SUBMODULE,
        kept: &["precious"],
        ..case(
            "a commit on a submodule's branch, with the pointer put back",
            "fill_lib; cd lib; git switch -qc fix; commit f precious; git checkout -q HEAD~",
            Fails("lib"),
        )
    },
    Case {
        given: SUBMODULE,
        kept: &["precious"],
        ..case(
            "a stash in a submodule",
            "fill_lib; cd lib; echo precious > f; git stash -q",
            Fails("lib"),
        )
    },
    Case {
        given: SUBMODULE,
        ..case("a submodule that is only read", "fill_lib; cp lib/f copy", Lands(&["copy"]))
    },
    Case {
        given: SUBMODULE,
        ..case("a submodule that is left empty", "echo x > new", Lands(&["new"]))
    },
    Case {
        given: SUBMODULE,
        ..case("a submodule that is removed", "git rm -q lib", Lands(&[".gitmodules", "lib"]))
    },
    Case {
        kept: &["precious"],
        ..case(
            "a linked worktree",
            "git worktree add -q --detach helper; echo precious > helper/new",
            Fails("helper"),
        )
    },
    Case {
        kept: &["precious"],
        ..case(
            "a nested repository",
            "git init -q app; cd app; commit code precious; echo later > code",
            Fails("app"),
        )
    },
    Case {
        kept: &["precious"],
        ..case(
            "a nested repository with no commit",
            "git init -q app; echo precious > app/code",
            Fails("app"),
        )
    },
    Case {
        kept: &["precious"],
        ..case(
            "a nested repository that the worker committed",
            "git init -q app; (cd app; commit code precious); git add app; git commit -qm App",
            Fails("app"),
        )
    },
    Case {
        given: "echo cache/ >> .gitignore; git commit -qam Ignore",
        ..case(
            "a repository in an ignored folder",
            "git init -q cache/dep; (cd cache/dep; commit code x); echo x > new",
            Lands(&["new"]),
        )
    },
    Case {
        given: SUBMODULE,
        kept: &["precious"],
        ..case(
            "a commit in a submodule that is then put away",
            "fill_lib; (cd lib; commit f precious); git submodule -q deinit -f lib",
            Fails("lib"),
        )
    },
    Case {
        given: "echo trees/ >> .gitignore; git commit -qam Ignore",
        kept: &["precious"],
        ..case(
            "a commit in an ignored worktree",
            "git worktree add -q --detach trees/x; (cd trees/x; commit g precious); echo x > new",
            Lands(&["new"]),
        )
    },
];

pub const UNFINISHED_OPERATIONS: &[Case] = &[
    Case {
        kept: &["ours", "theirs"],
        ..case("a merge with a conflict", "diverge; git merge theirs; true", Fails("merge"))
    },
    Case {
        kept: &["ours", "theirs"],
        ..case(
            "a merge whose markers are staged",
            "diverge; git merge theirs; git add f",
            Fails("merge"),
        )
    },
    Case {
        kept: &["ours", "theirs"],
        ..case(
            "a merge whose markers are committed",
            "diverge; git merge theirs; git commit -qam Merge",
            Fails("conflict marker"),
        )
    },
    Case {
        kept: &["ours", "second"],
        ..case(
            "a rebase that stops on the first of two commits",
            "diverge; commit g second; git rebase theirs; true",
            Fails("rebase"),
        )
    },
    Case {
        kept: &["ours", "second"],
        ..case(
            "the same with the apply backend",
            "diverge; commit g second; git rebase --apply theirs; true",
            Fails("rebase"),
        )
    },
    Case {
        kept: &["first", "second"],
        ..case(
            "a rebase that stops with no conflict",
            "commit g first; commit h second; git rebase --exec false $start; true",
            Fails("rebase"),
        )
    },
    Case {
        kept: &["ours", "theirs"],
        ..case("a cherry-pick with a conflict", "diverge; git cherry-pick theirs; true", Fails(""))
    },
    Case {
        kept: &["stashed", "committed"],
        ..case(
            "a stash that pops with a conflict",
            "echo stashed > f; git stash -q; commit f committed; git stash pop; true",
            Fails(""),
        )
    },
    case(
        "a merge that is finished",
        "diverge; git merge theirs; echo both > f; git commit -qam Merge",
        Lands(&["f"]),
    ),
    Case {
        kept: &["theirs"],
        ..case(
            "a merge that is aborted",
            "diverge; git merge theirs; git merge --abort",
            Lands(&["f"]),
        )
    },
    Case {
        given: r"printf '<<<<<<< a\n1\n=======\n2\n>>>>>>> b\n' > sample; git add .; git commit -qm Sample",
        ..case("a file that had markers before", "echo more >> sample", Lands(&["sample"]))
    },
    case(
        "a heading that looks like a marker",
        r"printf 'Heading\n=======\n' > notes.md",
        Lands(&["notes.md"]),
    ),
    case(
        "markers in a file with an odd name",
        r"printf '<<<<<<< a\n1\n=======\n2\n>>>>>>> b\n' > 'é: \x.txt'",
        Fails("conflict marker"),
    ),
    case(
        "markers in a file with CRLF",
        r"printf '<<<<<<< a\r\n1\r\n=======\r\n2\r\n>>>>>>> b\r\n' > new",
        Fails("conflict marker"),
    ),
];

pub const MOVED_HEADS: &[Case] = &[
    Case {
        kept: &["precious"],
        ..case(
            "a commit that is left behind",
            "commit g precious; git checkout -q --detach $start",
            Lands(&[]),
        )
    },
    Case {
        kept: &["precious"],
        ..case(
            "a commit that is reset away",
            "commit g precious; git reset -q --hard $start; echo x > new",
            Lands(&["new"]),
        )
    },
    Case {
        kept: &["precious"],
        ..case(
            "a commit on a branch of its own",
            "git switch -qc idea; commit g precious; git checkout -q --detach $start; echo x > new",
            Lands(&["new"]),
        )
    },
    Case {
        kept: &["older", "newer"],
        ..case(
            "two stashes",
            "echo older > f; git stash -q; echo newer > g; git stash -qu; echo x > new",
            Lands(&["new"]),
        )
    },
    Case {
        kept: &["precious"],
        ..case(
            "a head that goes back before a landing",
            "git checkout -q --detach HEAD~; echo precious > new",
            Fails(""),
        )
    },
    Case {
        kept: &["precious"],
        ..case(
            "a reset to before a landing",
            "git reset -q --hard HEAD~; commit new precious",
            Fails(""),
        )
    },
    case(
        "a soft reset that undoes nothing",
        "git reset -q --soft HEAD~; echo x > new",
        Lands(&["new"]),
    ),
    case(
        "an amended landing",
        "echo x > new; git add new; git commit -q --amend -m Mine",
        Lands(&["new"]),
    ),
    case("an orphan branch", "git checkout -q --orphan fresh; echo x > new", Lands(&["new"])),
    case("a landed file that is removed on purpose", "git rm -q earlier", Lands(&["earlier"])),
    Case {
        kept: &["precious", "loose"],
        ..case(
            "a commit, and then a failure",
            "commit g precious; git rm -q g; echo loose > h; exit 3",
            Fails("exited 3"),
        )
    },
    case("a repository that is removed", "echo x > new; rm -rf .git", Lands(&["new"])),
    case(
        "a lock that a killed git left",
        "echo x > new; touch \"$(git rev-parse --git-path index.lock)\"",
        Lands(&["new"]),
    ),
    case(
        "an edit that git is told to overlook",
        "git update-index --assume-unchanged f; echo x > f",
        Lands(&["f"]),
    ),
    case("a prune", "commit g x; git gc -q --prune=now; echo x > new", Lands(&["g", "new"])),
    case(
        "a sparse checkout of its own",
        "git sparse-checkout set --no-cone /new; echo x > new",
        Lands(&["new"]),
    ),
];

pub const USERS_THINGS: &[Case] = &[
    Case {
        check: Some("false"),
        kept: &["precious"],
        ..case(
            "a commit on the flight's branch, with a red check",
            "git switch -q flight/p || git switch -qc flight/p; commit f precious",
            Fails("check"),
        )
    },
    case(
        "a commit on the flight's branch",
        "git switch -q flight/p || git switch -qc flight/p; commit f x",
        Lands(&["f"]),
    ),
    case(
        "branches that are moved and deleted",
        "commit g x; git branch -f side; git update-ref refs/heads/main HEAD; git branch -D flight/p; git tag v1",
        Lands(&["g"]),
    ),
    Case {
        given: USERS_STASH,
        ..case(
            "a stash that saves nothing, and a pop",
            "echo x > new; git stash; git stash pop; true",
            Lands(&["new"]),
        )
    },
    Case {
        given: USERS_STASH,
        ..case("a stash that is cleared", "git stash clear; echo x > new", Lands(&["new"]))
    },
    case(
        "settings",
        "git config user.name worker; git config core.hooksPath hooks; git remote add other /nowhere; echo x > new",
        Lands(&["new"]),
    ),
];

pub const HARMFUL_FILES: &[Case] = &[
    Case {
        kept: &["/etc/hosts"],
        ..case("an absolute link", "ln -s /etc/hosts link", Fails("link"))
    },
    Case {
        kept: &["../../out"],
        ..case("a link that leads out", "mkdir d; ln -s ../../out d/link", Fails("d/link"))
    },
    case("a link that stays inside", "mkdir d; ln -s ../f d/link", Lands(&["d/link"])),
    Case {
        given: "echo .env >> .gitignore; git commit -qam Ignore; echo mine > .env",
        kept: &["precious"],
        ..case(
            "a file that the checkout ignores and has",
            "echo precious > .env; git add -f .env",
            Fails(".env"),
        )
    },
    Case {
        given: "echo deps >> .gitignore; git commit -qam Ignore; mkdir deps; echo mine > deps/f",
        kept: &["precious"],
        ..case(
            "a file in place of an ignored folder",
            "echo precious > deps; git add -f deps",
            Fails("deps"),
        )
    },
    Case {
        given: "echo .env >> .gitignore; git commit -qam Ignore; echo mine > .env",
        kept: &["precious"],
        ..case(
            "the same file, no longer ignored",
            "echo .ai/ > .gitignore; echo precious > .env",
            Fails(".env"),
        )
    },
    Case {
        given: "echo '*.gen' >> .gitignore; git commit -qam Ignore",
        ..case(
            "an ignored file that is added on purpose",
            "echo x > a.gen; git add -f a.gen",
            Lands(&["a.gen"]),
        )
    },
    Case {
        kept: &["precious"],
        ..case(
            "a file among the flight's own",
            "mkdir -p .ai/flight/q; echo precious > .ai/flight/q/notes; git add -f .ai",
            Fails(".ai/flight"),
        )
    },
    #[cfg(target_os = "linux")]
    Case {
        kept: &["precious"],
        ..case("names that differ only in case", "echo precious > EARLIER", Fails("EARLIER"))
    },
    case("a name whose case is changed", "git mv earlier Earlier", Lands(&["Earlier", "earlier"])),
    case(
        "a link that leads out through another",
        "ln -s . here; ln -s here/.. link",
        Fails("link"),
    ),
    #[cfg(target_os = "linux")]
    case(
        "a folder whose name is a file's but for case",
        "mkdir EARLIER; echo x > EARLIER/f",
        Fails("EARLIER"),
    ),
];

/// The cases that read the user's branches, which a pool's worker does not have.
const LOCAL: &[Case] = &[
    Case {
        kept: &["ours"],
        ..case(
            "a merge of the user's branch",
            "commit f ours; git merge side; true",
            Fails("merge"),
        )
    },
    Case {
        kept: &["precious"],
        ..case(
            "a commit, and then the user's branch",
            "commit g precious; git checkout -q --detach main",
            Fails(""),
        )
    },
    case("a file from the user's branch", "git show side:f > copy", Lands(&["copy"])),
];

impl Case {
    /// Sets the case up in a sandbox that has a repository, flies it with `run`, and judges the result.
    pub fn fly(&self, sandbox: &Sandbox, run: &str) {
        sandbox
            .sh(&format!(
                "echo one > f; git add f; git commit -qm One
                git switch -qc side; echo side > f; git commit -qam Side; git switch -q main
                {}",
                self.given
            ))
            .ok();
        let a =
            with(mutating("a", &format!("{PRELUDE}{}", self.work)), json!({"check": self.check}));
        let nodes = [mutating("earlier", "echo earlier > earlier"), a];
        sandbox.write("dag.json", graph(&nodes, &[("earlier", "a")]).to_string());
        let before = sandbox.sh(USERS_STATE).ok().stdout;

        let flown = sandbox.run(run);
        let earlier = sandbox.status()["checkpoints"][0]["commit"].clone();
        let changed =
            || sandbox.git_says(&format!("diff --no-renames --name-only {earlier} flight/p"));
        match self.outcome {
            Lands(files) => {
                flown.ok();
                assert_eq!(changed(), files.join("\n"));
                let commits = sandbox.git_says(&format!("rev-list --count {earlier}..flight/p"));
                assert_eq!(commits, if files.is_empty() { "0" } else { "1" });
            }
            Fails(cause) => {
                flown.exits(11);
                assert_eq!(sandbox.status()["nodes"], json!({"earlier": "done", "a": "failed"}));
                assert_eq!(sandbox.git_says("rev-parse flight/p"), earlier);
                let message = sandbox.status()["failed"][0]["message"].to_string();
                assert!(message.contains(cause), "no {cause:?} in {message}");
            }
        }
        self.kept.iter().for_each(|text| sandbox.assert_kept("a", text));
        assert_eq!(sandbox.sh(USERS_STATE).ok().stdout, before);
        sandbox.git_says("fsck --connectivity-only");
        sandbox.assert_no_worktree_is_left();
    }
}

#[track_caller]
fn fly_here(cases: &[Case]) {
    each(cases, |case| case.name, |case| case.fly(&Sandbox::with_repository(), RUN));
}

#[test]
fn work_in_a_repository_inside_the_folder_is_kept() {
    fly_here(INNER_REPOSITORIES);
}

#[test]
fn an_unfinished_merge_or_rebase_does_not_land() {
    fly_here(UNFINISHED_OPERATIONS);
}

#[test]
fn a_leg_lands_its_own_work_wherever_its_head_has_gone() {
    fly_here(MOVED_HEADS);
}

#[test]
fn a_worker_touches_nothing_of_the_users() {
    fly_here(USERS_THINGS);
}

#[test]
fn what_would_harm_the_checkout_does_not_land() {
    fly_here(HARMFUL_FILES);
}

#[test]
fn a_worker_reads_the_users_branches() {
    fly_here(LOCAL);
}

#[test]
fn a_commit_that_is_left_for_main_is_kept_and_named_though_the_leg_is_done() {
    let sandbox = Sandbox::with_repository();
    let work = "echo precious > g; git add g; git commit -qm Mine; git checkout -q --detach main";
    sandbox.fly_graph(&graph(&[mutating("a", work)], &[]), 0);
    let [branch] = &sandbox.kept_branches()[..] else { panic!("one branch is kept") };
    assert!(branch.ends_with("/a.1.kept-1"), "{branch}");
    sandbox.assert_kept("a", "precious");
}

#[test]
fn ordinary_use_of_git_keeps_no_branch() {
    let sandbox = Sandbox::with_repository();
    let work = "git switch -qc work; echo x > f; git add f; git commit -qm One
        echo y > f; git stash -q; git stash pop; git commit -qam Two";
    sandbox.fly_graph(&graph(&[mutating("a", work)], &[]), 0);
    assert_eq!(sandbox.kept_branches(), [""; 0]);
}

#[test]
fn the_card_says_when_a_leg_changed_nothing_or_changed_the_checkout() {
    let sandbox = Sandbox::with_repository();
    sandbox.sh("echo one > tracked; git add .; git commit -qm One").ok();
    let astray = mutating("a", r#"echo more >> "$CONTRAIL_WORKSPACE/tracked""#);
    sandbox.fly_graph(&graph(&[astray], &[]), 0);
    let card = sandbox.run("flight report-card p").ok();
    card.says("changed nothing").says("changed while it ran: the checkout (tracked)");

    // The checkout is dirty from the start now, and this leg leaves it alone.
    sandbox.plan(&[mutating("a", "touch a")], &[]);
    sandbox.run(&format!("{RUN} --new")).ok();
    let card = sandbox.run("flight report-card p").ok().stdout;
    assert!(!card.contains("changed nothing") && !card.contains("while it ran"), "{card}");
}

#[test]
fn a_worker_that_reaches_into_the_users_repository_is_noticed() {
    let commands = [
        "echo x > new",
        "echo again >> dirty",
        "git branch -f side",
        "git stash -q",
        "git config user.name worker",
    ];
    each(
        &commands,
        |command| command,
        |command| {
            let sandbox = Sandbox::with_repository();
            sandbox
                .sh("git branch side; touch dirty; git add .; git commit -qm One; echo x > dirty")
                .ok();
            let work = format!(r#"touch a; cd "$CONTRAIL_WORKSPACE"; {command}"#);
            sandbox.fly_graph(&graph(&[mutating("a", &work)], &[]), 0);
            sandbox.run("flight report-card p").ok().says("changed while it ran");
        },
    );
}
