//! An audit runs none of a repository's programs, and writes nothing there.

use std::collections::BTreeSet;

use crate::sandbox::Sandbox;

impl Sandbox {
    /// Puts `trap-NAME` on the path for each name. It notes that it ran, and copies its input.
    fn set_traps(&self, names: &[&str]) {
        for name in names {
            let file = format!("../bin/trap-{name}");
            let copy = if name.ends_with("filter") { "cat" } else { "" };
            self.write(&file, format!("#!/bin/sh\necho {name} >>\"$SANDBOX/sprung\"\n{copy}\n"));
            self.chmod(file, 0o755);
        }
    }

    /// The traps that have run since the last look.
    fn sprung(&self) -> BTreeSet<String> {
        let noted = self.sh("cd $SANDBOX; touch sprung; cat sprung; rm sprung").ok().stdout;
        noted.lines().map(String::from).collect()
    }
}

#[test]
fn a_repositorys_own_programs_do_not_run() {
    let sandbox = Sandbox::with_app();
    let traps =
        ["fsmonitor", "hook", "filter", "included-filter", "process", "textconv", "diff", "pager"];
    sandbox.set_traps(&traps);
    sandbox.in_app(
        r#"change p; git push -q; git checkout -qb side; change t; echo 1 >>t; git stash -q
        git checkout -q main; change u; git push -q
        printf 'a filter=own\nb filter=x=y.z\np filter=long\nt diff=shown\n' >.git/info/attributes
        git config -f .git/included 'filter.x=y.z.clean' trap-included-filter
        git config include.path included
        git config filter.own.clean trap-filter; git config filter.own.required true
        git config filter.long.process trap-process
        git config core.fsmonitor trap-fsmonitor
        ln -s "$SANDBOX/bin/trap-hook" .git/hooks/post-index-change
        git config diff.shown.textconv trap-textconv; git config diff.external trap-diff
        git config core.pager trap-pager; git config pager.status true; git config pager.rev-list true"#,
    );
    // Git has to read a file whose time has changed and whose size has not.
    let age = |minutes| ["a", "b", "p"].map(|name| sandbox.date_app_file(name, minutes));
    age(10);
    // The pager runs only for a terminal, so git is asked which one it would run.
    sandbox.in_app(
        "git -c filter.long.process= status; git hash-object p || true
         git diff main side; git show side; $(git var GIT_PAGER)",
    );
    assert_eq!(sandbox.sprung(), traps.map(String::from).into());

    age(20);
    let contents = || sandbox.in_app("find . -type f -exec cksum {} + | sort").stdout;
    let before = contents();
    assert_eq!(
        sandbox.audited("unowned"),
        ["1 unpushed commit(s) on side (no upstream)", "1 stash entry"]
    );
    assert_eq!(sandbox.sprung(), BTreeSet::new());
    assert_eq!(contents(), before);
}

#[test]
fn the_users_filter_is_kept_and_a_submodules_is_not_reached() {
    let sandbox = Sandbox::with_app();
    sandbox.set_traps(&["users-filter", "own-filter", "inner-filter"]);
    sandbox.in_app(
        "git clone -q ~/origin.git inner; git add inner; git commit -qm inner; git push -q
         for repo in . inner; do echo 'a filter=big' >$repo/.git/info/attributes; done
         git config --global filter.big.clean trap-users-filter
         git config filter.big.clean trap-own-filter
         git -C inner config filter.big.clean trap-inner-filter",
    );
    let age = |minutes| ["a", "inner/a"].map(|name| sandbox.date_app_file(name, minutes));
    age(10);
    sandbox.in_app("git status");
    assert_eq!(sandbox.sprung(), ["own-filter", "inner-filter"].map(String::from).into());
    age(20);
    assert!(sandbox.audited("unowned").is_empty());
    assert_eq!(sandbox.sprung(), ["users-filter".into()].into());
}

#[test]
fn a_missing_object_is_not_fetched() {
    let sandbox = Sandbox::with_app();
    sandbox.set_traps(&["transport"]);
    sandbox.in_app(
        "git checkout -qb side; change c; git checkout -q main; change d; git push -q
         rm -f .git/objects/$(git rev-parse side:c | sed 's|..|&/|')
         git config remote.origin.promisor true; git config remote.origin.url ext::trap-transport
         git config protocol.ext.allow always; git show side || true",
    );
    assert_eq!(sandbox.sprung(), ["transport".into()].into());
    assert_eq!(sandbox.audited("unowned"), ["1 unpushed commit(s) on side (no upstream)"]);
    assert_eq!(sandbox.sprung(), BTreeSet::new());
}

#[test]
fn inherited_git_variables_are_dropped() {
    let sandbox = Sandbox::with_app();
    sandbox.in_app("touch c");
    let variables =
        [("GIT_DIR", "missing"), ("GIT_INDEX_FILE", "missing"), ("GIT_CONFIG_COUNT", "9")];
    sandbox.inflight_with(&variables, "audit").ok().says("uncommitted: 1 untracked");
}

#[test]
fn a_dry_run_does_not_adopt_the_tracker() {
    let sandbox = Sandbox::with_tracker("## Right now\n\n**2026-03-01 — typed by hand.**\n");
    sandbox.changes_nothing("audit --dry-run", 0);
}
