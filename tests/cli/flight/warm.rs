//! Folders are used again, and only their cache shows it.

use serde_json::{Value, json};

use super::agents::agent_leg;
use super::process::{RESUME, RUN};
use super::{graph, leg, mutating};
use crate::sandbox::Sandbox;

/// Prints all that there is to know of a folder, outside `.git`.
const DESCRIBE: &str = r#"{ find . -path ./.git -prune -o -printf '%p %y %m %l\n' | sort
    find . -path ./.git -prune -o -type f -exec cksum {} + | sort
    git status --porcelain; git stash list; git config --local --list; ls .git/hooks; }"#;

fn chain(sandbox: &Sandbox, legs: &[Value], top: Value) {
    let ids: Vec<&str> = legs.iter().map(|leg| leg["id"].as_str().unwrap()).collect();
    let edges: Vec<_> = ids.windows(2).map(|pair| (pair[0], pair[1])).collect();
    sandbox.write("dag.json", super::with(graph(legs, &edges), top).to_string());
}

fn project() -> Sandbox {
    let sandbox = Sandbox::with_repository();
    sandbox.sh("mkdir -p src/deep; echo one > src/deep/a; echo two > src/b; echo 1 > lock; ln -s src/b link
        printf 'built/\\n*.log\\n' >> .gitignore; git add .
        git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module; git commit -qm Files; mkdir module").ok();
    sandbox
}

#[test]
fn whatever_a_leg_does_to_its_folder_the_next_finds_it_as_new() {
    let messes = [
        "echo two2 > src/b; rm src/deep/a; touch new junk.log; mkdir -p built/x empty; touch built/x/y",
        "cp -p src/b ../b; echo owt > src/b; touch -r ../b src/b; chmod +x lock",
        "mkfifo src/pipe; mkdir src/deep/.git; rmdir module",
        "mkdir \"$SANDBOX/outside\"; touch \"$SANDBOX/outside/precious\"; rm -r src; ln -s \"$SANDBOX/outside\" src",
        "rm lock link; mkdir lock; touch lock/file; echo plain > link",
        "echo '* text eol=crlf' > .gitattributes; rm src/b; git checkout src/b",
        "echo x > lock; git stash -q; git config core.evil true; touch .git/hooks/pre-commit; git update-index --skip-worktree lock",
        "chmod 600 src/b; mv src/deep src/other; mkdir src/deep; echo eno > src/deep/a",
        "git read-tree --index-output=.git/other --empty; cat .git/other > .git/index; echo owt > src/b",
        "chmod 500 src/deep",
    ];
    let sandbox = project();
    let look = |at| format!(r#"{DESCRIBE} > "$SANDBOX/seen-{at}"; pwd >> "$SANDBOX/places""#);
    let mut legs = Vec::from_iter(
        messes
            .iter()
            .enumerate()
            .map(|(at, mess)| leg(&format!("n{at}"), &format!("{}; {mess}", look(at)))),
    );
    legs.push(mutating("last", &look(messes.len())));
    chain(&sandbox, &legs, json!({}));
    sandbox.run(RUN).ok();
    for (at, mess) in messes.iter().enumerate() {
        assert_eq!(
            sandbox.read(format!("../seen-{}", at + 1)),
            sandbox.read("../seen-0"),
            "after {mess}"
        );
    }
    let places = sandbox.read("../places");
    assert!(places.lines().all(|place| Some(place) == places.lines().next()), "{places}");
    assert!(sandbox.exists("../outside/precious"));
    sandbox.assert_no_worktree_is_left();
    assert_eq!(sandbox.sh(r#"find "$CONTRAIL_HOME" -name warm"#).stdout, "");
}

#[test]
fn a_used_folder_follows_whatever_has_landed_since() {
    let changes = [
        "rm -r src/deep; echo file > src/deep; chmod +x lock; mkdir -p new/er; echo 1 > new/er/file",
        "rm src/deep link; mkdir link; echo 1 > link/file; ln -s lock src/deep",
        "rm -r new; echo owt > src/b",
    ];
    let sandbox = project();
    let legs = Vec::from_iter((0..).zip(changes).map(|(at, it)| mutating(&format!("n{at}"), it)));
    let check = format!(
        r#"{DESCRIBE} > "$SANDBOX/used"; rm -rf "$SANDBOX/new"; git clone -q . "$SANDBOX/new"; cd "$SANDBOX/new"
        {DESCRIBE} > ../cloned; for it in used cloned; do grep ' \./\|^\.' ../$it > ../$it.files; done; cmp ../used.files ../cloned.files"#
    );
    chain(&sandbox, &legs, json!({"check": check}));
    sandbox.run(RUN).ok();
    assert!(sandbox.read("../used.files").contains("./link/file f"));
    // A red check runs again in a new folder, which would hide the fault.
    assert!(sandbox.recorded("leg_done").iter().all(|it| !it.to_string().contains("flaky")));
}

/// libgit2 refuses an index with no checksum, and git misses a quick edit if the index is dated ahead.
#[test]
fn a_used_folder_has_an_index_that_any_program_can_rely_on() {
    let sandbox = project();
    let look = r#"test -z "$(find .git/index -newermt now)" &&
        test "$(tail -c 20 .git/index | tr -d '\0' | wc -c)" -gt 0 || exit 1"#;
    let edit = |id, text| mutating(id, &format!("{look}; echo {text} > src/b"));
    let legs = [leg("a", look), leg("b", look), edit("c", "owt"), edit("d", "wot"), leg("e", look)];
    chain(&sandbox, &legs, json!({"check": look}));
    sandbox.run(RUN).ok();
    assert_eq!(sandbox.git_says("log --format=%s main..flight/p -- src/b").lines().count(), 2);
}

#[test]
fn new_attributes_reach_files_that_have_not_changed() {
    let sandbox = project();
    let legs = [
        mutating("a", "echo 'lock text eol=crlf' > .gitattributes"),
        leg("b", "test $(wc -c < lock) = 3"),
    ];
    chain(&sandbox, &legs, json!({}));
    sandbox.run(RUN).ok();
}

#[test]
fn setup_runs_again_only_when_its_inputs_or_its_cache_are_not_as_it_left_them() {
    let sandbox = project();
    let setup =
        r#"mkdir -p built; cp lock built/installed; echo "$CONTRAIL_NODE" >> "$SANDBOX/setups""#;
    let work = |id, then: &str| {
        mutating(id, &format!("cmp lock built/installed && touch {id} built/by-a-worker && {then}"))
    };
    let legs = [
        work("first", "true"),
        work("warm", "true"),
        work("bumps", "echo 2 > lock"),
        work("bumped", "git clean -qfdX"),
        work("cleaned", "true"),
    ];
    let check = "cmp lock built/installed && ! ls built/by-a-worker junk.log && touch junk.log";
    chain(
        &sandbox,
        &legs,
        json!({"setup": setup, "check": check, "cache": ["built/"], "setup_inputs": ["lock"]}),
    );
    sandbox.run(&format!("{RUN} --no-preflight")).ok();
    assert_eq!(
        Vec::from_iter(sandbox.read("../setups").lines()),
        ["first", "first", "bumps", "bumped", "cleaned", ".final"]
    );
}

#[test]
fn a_cache_outlasts_a_driver_and_a_reviewer_never_leaves_anything_in_a_checks() {
    let sandbox = project();
    let work = r#"ls built >> "$SANDBOX/found"; mkdir -p built; touch built/$CONTRAIL_NODE $CONTRAIL_NODE; [ $CONTRAIL_NODE$N != b1 ]"#;
    sandbox.put_worker("worker", work);
    sandbox.put_reviewer("mkdir -p built; touch built/reviewed");
    chain(
        &sandbox,
        &[agent_leg("a"), agent_leg("b")],
        json!({"check": "! ls built", "cache": ["built/"]}),
    );
    sandbox.fly_scripted("--reviewer reviewer", 11);
    sandbox.run("flight retry p b").ok();
    sandbox.run(RESUME).ok();
    assert_eq!(sandbox.read("../found"), "a\na\nb\n");
}

#[test]
fn a_cache_that_ignores_itself_is_kept() {
    let sandbox = project();
    let setup = r#"mkdir -p .venv; echo '*' > .venv/.gitignore; touch .venv/python; echo ran >> "$SANDBOX/setups""#;
    let legs = [mutating("a", "touch a"), mutating("b", "test -e .venv/python && touch b")];
    chain(
        &sandbox,
        &legs,
        json!({"setup": setup, "setup_inputs": [".gitignore"], "cache": [".venv/"]}),
    );
    sandbox.run(RUN).ok();
    assert_eq!(sandbox.read("../setups"), "ran\n");
    assert_eq!(sandbox.git_says("diff --name-only main flight/p"), "a\nb");
}

#[test]
fn a_cache_that_git_does_not_ignore_is_dropped_before_it_can_land() {
    let sandbox = project();
    let legs = [leg("a", "mkdir out; touch out/file"), mutating("b", "touch b")];
    chain(&sandbox, &legs, json!({"cache": ["out/"]}));
    sandbox.run(RUN).ok().says("git does not ignore it");
    assert_eq!(sandbox.git_says("diff --name-only main flight/p"), "b");

    chain(&sandbox, &legs, json!({"setup": "true", "setup_inputs": ["lock"], "cache": ["../x"]}));
    sandbox.refuses(&format!("{RUN} --new"), 2).says("cache[0]");
    chain(&sandbox, &legs, json!({"setup": "true", "setup_inputs": ["lock"]}));
    sandbox.refuses(&format!("{RUN} --new"), 2).says("needs both");
}
