//! What workers do to git, and what has to come of it.

use super::Outcome::{Fails, Lands};
use super::{Case, case};

const SUBMODULE: &str = r#"
    git init -q -b main ../lib; echo old > ../lib/f; git -C ../lib add f
    git -C ../lib -c user.name=tester -c user.email=tester@localhost commit -qm Lib
    git -c protocol.file.allow=always submodule -q add "$SANDBOX/lib" lib; git commit -qm Submodule"#;

pub const USERS_STASH: &str = "echo private >> f; git stash -q";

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
pub const LOCAL: &[Case] = &[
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
