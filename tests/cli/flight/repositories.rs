//! Repositories as people have them: filtered, shallow, partial, sparse, SHA-256 and linked.

use std::os::unix::process::CommandExt;

use serde_json::json;

use super::process::RUN;
use super::{graph, mutating, with};
use crate::sandbox::{CONTRAIL, Sandbox, find_program, skipped};

const FILES: &str = "mkdir in out; echo old > in/f.dat; echo old > out/f.dat
    git add .; git commit -qm Files; git commit -q --allow-empty -m More";

/// A workspace that `make` derives from `../origin`, in which `prepare` ran before the files were added.
fn workspace(prepare: &str, make: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .sh(&format!(
            r#"git config --global user.name tester; git config --global user.email tester@localhost
            git config --global init.defaultBranch main; git config --global uploadpack.allowFilter true
            origin=file://$SANDBOX/origin; mkdir ../origin
            (cd ../origin; {prepare}; printf '.ai/\ndag.json\n' > .gitignore; {FILES})
            {make}"#
        ))
        .ok();
    sandbox
}

/// Two legs run at once and land, a third fails and is accepted, and the user can merge it all.
#[track_caller]
fn assert_flies(sandbox: &Sandbox) {
    let checked = |id: &str, last: &str| {
        let work = format!("grep -qx old in/f.dat && echo new-{id} > in/{id}.dat && {last}");
        let check = format!("grep -qx old in/f.dat && grep -qx new-{id} in/{id}.dat");
        with(mutating(id, &work), json!({"check": check}))
    };
    let nodes = [
        checked("a", "true"),
        checked("b", "git add in && git commit -qm Own && git log --oneline"),
        checked("c", "grep -qx new-a in/a.dat && exit 3"),
    ];
    sandbox.fly_graph(&graph(&nodes, &[("a", "c"), ("b", "c")]), 11).says("exited 3");
    sandbox.run("flight accept p c").ok().says("COMPLETE");
    sandbox.run("flight report-card p").ok();
    assert_eq!(sandbox.git_says("diff --name-only HEAD flight/p"), "in/a.dat\nin/b.dat\nin/c.dat");
    let merged = sandbox.sh("git merge -q flight/p; git status --porcelain; cat in/*.dat");
    assert_eq!(merged.ok().stdout, "new-a\nnew-b\nnew-c\nold\n");
    sandbox.git_says("fsck");
    assert_eq!(sandbox.sh(r#"find "$CONTRAIL_HOME" -name '*.dat'"#).ok().stdout, "");
}

/// Puts a tool on the sandbox's path, or skips the test.
fn has(tool: &str) -> Option<String> {
    let Some(found) = find_program(tool) else {
        skipped(tool);
        return None;
    };
    Some(format!(r#"ln -s '{}' "$SANDBOX/bin""#, found.display()))
}

#[test]
fn a_shallow_clone_flies() {
    assert_flies(&workspace("git init -q", r#"git clone -q --depth 1 "$origin" ."#));
}

#[test]
fn a_partial_clone_flies_and_a_worker_reads_what_it_lacks() {
    let old =
        "git init -q; echo gone > past; git add .; git commit -qm Past; git tag past; rm past";
    let sandbox = workspace(old, r#"git clone -q --filter=blob:none "$origin" ."#);
    assert_flies(&sandbox);
    sandbox.plan(&[mutating("a", "git show past:past > back")], &[]);
    sandbox.run(&format!("{RUN} --new")).ok();
    assert_eq!(sandbox.git_says("show flight/p:back"), "gone");
}

#[test]
fn a_sparse_checkout_flies_and_loses_nothing_outside_its_cone() {
    for flags in ["", "--filter=blob:none"] {
        let make =
            format!(r#"git clone -q --sparse {flags} "$origin" .; git sparse-checkout set in"#);
        let sandbox = workspace("git init -q", &make);
        assert_flies(&sandbox);
        sandbox.plan(&[mutating("a", "mkdir -p out; echo new > out/new")], &[]);
        sandbox.run(&format!("{RUN} --new")).ok();
        assert_eq!(sandbox.landed_files(), ["out/new"]);
        assert!(!sandbox.exists("out"));
    }
}

#[test]
fn a_sha_256_repository_flies() {
    assert_flies(&workspace("git init -q --object-format=sha256", r#"git clone -q "$origin" ."#));
}

#[test]
fn a_linked_worktree_flies() {
    assert_flies(&workspace("git init -q", r#"git -C ../origin worktree add -q -b mine "$PWD""#));
}

#[test]
fn a_worktree_of_a_bare_repository_flies() {
    let make =
        r#"git clone -q --bare "$origin" ../bare; git -C ../bare worktree add -q "$PWD" main"#;
    assert_flies(&workspace("git init -q", make));
}

#[test]
fn a_workspace_that_is_a_submodule_flies() {
    let make = r#"cd ..; rmdir 'work space'; git init -q
        git -c protocol.file.allow=always submodule -q add "$origin" 'work space'"#;
    assert_flies(&workspace("git init -q", make));
}

#[test]
fn a_submodule_that_setup_fills_is_checked_at_the_commit_that_lands() {
    let make = r#"git config --global protocol.file.allow always; git init -q
        cp ../origin/.gitignore .; git submodule -q add "$origin" lib; git add .; git commit -qm Lib
        cd ../origin; echo new > in/f.dat; git commit -qam New"#;
    let sandbox = workspace("git init -q", make);
    let work = "grep -qx old lib/in/f.dat && git -C lib checkout -q origin/main";
    let nodes = [mutating("a", work), mutating("b", "cp lib/in/f.dat copy")];
    let fields =
        json!({"setup": "git submodule -q update --init", "check": "grep -qx new lib/in/f.dat"});
    sandbox.fly_graph(&with(graph(&nodes, &[("a", "b")]), fields), 0);
    assert_eq!(sandbox.landed_files(), ["copy", "lib"]);
    assert_eq!(sandbox.read("lib/in/f.dat"), "old\n");
    sandbox.assert_no_worktree_is_left();
}

#[test]
fn a_clone_that_borrows_its_objects_flies() {
    assert_flies(&workspace("git init -q", "git clone -q --shared ../origin ."));
}

#[test]
fn what_the_user_excludes_does_not_land_and_the_users_hooks_do_not_stop_a_landing() {
    let sandbox = Sandbox::with_repository();
    sandbox
        .sh(r#"echo '*.tmp' >> .git/info/exclude; git config commit.gpgSign true
            for hook in pre-commit post-checkout reference-transaction; do
                ln -s "$(command -v /usr/bin/false || echo /bin/false)" .git/hooks/$hook
            done"#)
        .ok();
    sandbox.fly_graph(&graph(&[mutating("a", "touch a a.tmp")], &[]), 0);
    assert_eq!(sandbox.landed_files(), ["a"]);
}

#[test]
fn lfs_files_land_as_pointers_whose_content_the_user_has() {
    let Some(install) = has("git-lfs") else { return };
    let prepare = format!("{install}; git init -q; git lfs install --local; git lfs track '*.dat'");
    let sandbox = workspace(&prepare, "cp -R ../origin/. .; git status");
    assert_flies(&sandbox);
    assert!(sandbox.git_says("cat-file blob flight/p:in/a.dat").contains("oid sha256:"));
    sandbox.git_says("lfs fsck");
}

#[test]
fn git_crypt_files_land_encrypted() {
    let Some(install) = has("git-crypt") else { return };
    let prepare = format!(
        "{install}; git init -q; git-crypt init; echo '*.dat filter=git-crypt diff=git-crypt' > .gitattributes"
    );
    let sandbox = workspace(&prepare, "cp -R ../origin/. .; git status");
    assert_flies(&sandbox);
    sandbox.sh("git cat-file blob flight/p:in/a.dat | head -c 9 | grep -aq GITCRYPT").ok();
}

#[test]
fn a_read_only_folder_that_setup_leaves_is_removed() {
    const NOBODY: u32 = 65534;
    let sandbox = Sandbox::with_repository();
    sandbox.sh("echo cache/ >> .gitignore; git commit -qam Ignore").ok();
    let setup = "mkdir -p cache/mod; touch cache/mod/f; chmod -R a-w cache";
    let node = with(mutating("a", "touch a"), json!({"check": "test -e cache/mod/f"}));
    sandbox.write("dag.json", with(graph(&[node], &[]), json!({"setup": setup})).to_string());

    let is_root = rustix::process::geteuid().is_root();
    let mut run = sandbox.command(RUN);
    if is_root {
        // Root may remove anything, and another user may not reach the binary where it was built.
        let copy =
            format!(r#"rm ../bin/contrail; ln '{CONTRAIL}' ../bin || cp '{CONTRAIL}' ../bin"#);
        sandbox.sh(&format!(r#"chown -hR {NOBODY} "$SANDBOX/.."; {copy}"#)).ok();
        run = sandbox.program(sandbox.root.join("bin/contrail"));
        run.args(RUN.split(' ')).uid(NOBODY).gid(NOBODY);
    }
    sandbox.finish(&mut run).ok();
    if is_root {
        sandbox.sh(r#"chown -hR 0 ."#).ok();
    }
    assert_eq!(sandbox.landed_files(), ["a"]);
    assert_eq!(sandbox.sh(r#"find "$CONTRAIL_HOME" -name cache"#).ok().stdout, "");
    sandbox.assert_no_worktree_is_left();
}
