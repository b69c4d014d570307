//! Two workers and a user run random git commands in a real repository, and the guarantees hold.
//!
//! Each piece of work is a line that nobody else writes, such as `a-3`, so it can be looked for
//! afterwards. `CONTRAIL_TEST_SEEDS=FIRST..END` picks the seeds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Child;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::kept::USERS_STATE;
use super::process::RUN;
use super::{graph, mutating, with};
use crate::sandbox::Sandbox;

const LEGS: [&str; 2] = ["a", "b"];

/// `@` stands for a new line of work, and `%` for a file: one's own, or one that everyone writes.
const COMMANDS: &[&str] = &[
    "echo @ >> %",
    "echo @ >> %",
    "echo @ >> %; git add -A; git commit -m Work",
    "echo @ >> %; git add -A; git commit -m Work",
    "echo @ >> %; git add -A; git commit --amend -m Amended",
    "git reset --hard",
    "git reset --hard HEAD~",
    "git reset --soft HEAD~",
    "git reset main",
    "echo @ >> %; git stash -u",
    "git stash",
    "git stash pop",
    "git switch main",
    "git switch side",
    "git switch flight/p",
    "git switch --detach main",
    "git switch -C topic",
    "git rebase side",
    "git rebase main",
    "git rebase --abort",
    "git merge side",
    "git merge flight/p",
    "git merge --abort",
    "git branch -f side",
    "git branch -D side",
    "git branch -f flight/p",
    "git branch -D flight/p",
    "git gc --prune=now",
    "git clean -fd",
];

const USERS_COMMANDS: &[&str] = &[
    "git rebase side flight/p",
    "git switch flight/p && echo @ >> % && git add -A && git commit -m Mine; git switch main",
    "git reflog expire --expire=now --all; git gc --prune=now",
    "git clean -fdx",
];

/// Prints the lines of work that are in the folder, in a commit that a ref or the head has ever
/// reached, or in a stash.
const INVENTORY: &str = r#"cat ./*.txt
    git log -p -m --format= --all $(git reflog --format=%H HEAD) $(git stash list --format=%H) --"#;

struct Story {
    /// Each leg's commands, and whether it then exits 0.
    legs: [(String, bool); 2],
    /// What the user does before the first leg is released, and before the second is.
    user: [String; 2],
    /// Whether the second leg starts only when the first has landed.
    is_chain: bool,
    setup: Option<&'static str>,
    /// The graph's check is red if it finds this line.
    bad_line: String,
}

impl Story {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut count = 0;
        let mut script = |who: &str, commands: &[&str], lengths: Range<usize>, random: &mut Rng| {
            let lines = (0..random.usize(lengths)).map(|_| {
                count += 1;
                let file = if random.u8(..4) == 0 { "shared" } else { who };
                let command = random.choice(commands).unwrap();
                command.replace('@', &format!("{who}-{count}")).replace('%', &format!("{file}.txt"))
            });
            lines.collect::<Vec<_>>().join("\n")
        };
        let legs = LEGS.map(|id| {
            let first = script(id, &COMMANDS[..4], 1..2, &mut random);
            (format!("{first}\n{}", script(id, COMMANDS, 0..6, &mut random)), random.u8(..10) > 0)
        });
        let commands = [COMMANDS, USERS_COMMANDS].concat();
        Self {
            legs,
            user: [(); 2].map(|()| script("user", &commands, 0..4, &mut random)),
            is_chain: random.bool(),
            setup: (random.u8(..4) == 0).then_some("echo made > made"),
            bad_line: format!("{}-{}", random.choice(LEGS).unwrap(), random.u8(1..10)),
        }
    }

    fn graph(&self) -> Value {
        // A leg works, and then waits on a FIFO while the user has a turn.
        let leg = |(id, (commands, succeeds)): (&str, &(String, bool))| {
            let script = format!(
                r#"export GIT_EDITOR=true; git rev-parse HEAD > "$SANDBOX/{id}.start"
                {commands}
                ({INVENTORY}) > "$SANDBOX/{id}.made"; cat ./*.txt > "$SANDBOX/{id}.left"
                exec 3<> "$SANDBOX/{id}.go"; echo > "$SANDBOX/{id}.waits"; read _ <&3; {succeeds}"#
            );
            with(mutating(id, &script), json!({"timeout_secs": 120}))
        };
        let check = format!(
            r#"cat ./*.txt > "$SANDBOX/$CONTRAIL_NODE.checked"; ! grep -qx {} ./*.txt"#,
            self.bad_line
        );
        let nodes: Vec<Value> = LEGS.into_iter().zip(&self.legs).map(leg).collect();
        let edges = if self.is_chain { &[("a", "b")][..] } else { &[] };
        with(graph(&nodes, edges), json!({"check": check, "setup": self.setup}))
    }
}

/// A flight that has ended, and what the user saw of it.
struct Flown {
    sandbox: Sandbox,
    code: Option<i32>,
    status: Value,
    /// The flight's branch as the user left it at each turn, and as the user next found it.
    tips: Vec<(String, String)>,
}

fn lines_of_work(text: &str) -> BTreeSet<&str> {
    let is_work = |line: &&str| {
        line.split_once('-').is_some_and(|(who, number)| {
            ["a", "b", "user", "side"].contains(&who) && number.parse::<u32>().is_ok()
        })
    };
    text.lines().map(|line| line.trim_start_matches(['+', '-', ' '])).filter(is_work).collect()
}

/// Waits for `happened`, or for the driver's end, and says whether it was the former.
fn unless_ended(driver: &mut Child, mut happened: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while driver.try_wait().unwrap().is_none() {
        if happened() {
            return true;
        }
        if began.elapsed() > Duration::from_secs(90) {
            driver.kill().unwrap();
            panic!("the flight hangs");
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    false
}

/// The user has a turn only while every leg waits or is over, since git itself is not safe against
/// a prune during a write.
fn fly(story: &Story) -> Flown {
    let sandbox = Sandbox::new();
    sandbox.write("dag.json", story.graph().to_string());
    sandbox.write("../home/.gitconfig", "[user]\nname = tester\nemail = tester@localhost\n[core]\neditor = true\n[maintenance]\nauto = false\n");
    sandbox
        .sh(r#"mkfifo ../a.go ../b.go; git init -q -b main --template=; printf '.ai/\ndag.json\n' > .gitignore
            git add .; git commit -qm Start; echo base > shared.txt; git add .; git commit -qm Base
            git switch -qc side; echo side-0 >> shared.txt; git commit -qam Side; git switch -q main
            echo user-0 >> shared.txt; git stash -q"#)
        .ok();
    let look = format!("{USERS_STATE}\necho tip; git rev-parse -q --verify flight/p || true");
    let looked = |script: &str| {
        let seen = sandbox.sh(&format!("set +e; ({script}\n) >/dev/null 2>&1; {look}")).stdout;
        let (state, tip) = seen.rsplit_once("tip\n").unwrap();
        (state.to_owned(), tip.trim().to_owned())
    };
    let (mut state, _) = looked(":");
    let (mut tip, mut tips) = (None, Vec::new());
    let mut take_turn = |script: Option<&str>| {
        let found = looked(":");
        assert_eq!(found.0, state, "something of the user's has changed");
        tips.extend(tip.take().map(|left| (left, found.1.clone())));
        let left = script.filter(|it| !it.is_empty()).map_or(found, looked);
        (state, tip) = (left.0, Some(left.1));
    };

    let mut driver = sandbox.start(RUN);
    let waits = |id: &str| sandbox.root.join(format!("{id}.waits")).exists();
    let release = |id: &str| std::fs::write(sandbox.root.join(format!("{id}.go")), "\n").unwrap();
    assert!(unless_ended(&mut driver, || waits("a") && (story.is_chain || waits("b"))));
    take_turn(Some(&story.user[0]));
    release("a");
    let is_over = || {
        std::thread::sleep(Duration::from_millis(30));
        let status = sandbox.status();
        status["nodes"]["a"] != "running"
            || status["status"] != "FLYING"
            || !status["diverged"].is_null()
    };
    if unless_ended(&mut driver, || waits("b") && (story.is_chain || is_over())) {
        take_turn(Some(&story.user[1]));
        release("b");
    }
    unless_ended(&mut driver, || false);
    take_turn(None);
    Flown { code: driver.wait().unwrap().code(), status: sandbox.status(), sandbox, tips }
}

impl Flown {
    fn noted(&self, id: &str, what: &str) -> String {
        std::fs::read_to_string(self.sandbox.root.join(format!("{id}.{what}"))).unwrap_or_default()
    }

    fn git(&self, arguments: &str) -> String {
        self.sandbox.finish(self.sandbox.program("git").args(arguments.split(' '))).stdout
    }

    /// The commit of each landing that the journal records.
    fn landings(&self) -> BTreeMap<&str, &str> {
        let checkpoints = self.status["checkpoints"].as_array().unwrap().iter();
        checkpoints.filter_map(|it| Some((it["node"].as_str()?, it["commit"].as_str()?))).collect()
    }

    /// The landing's files as one text, and its patch. The user may have pruned it.
    fn landed(&self, id: &str) -> Option<(String, String)> {
        let commit = *self.landings().get(id)?;
        let patch = self.git(&format!("show --format=%H -U0 {commit}"));
        (!patch.is_empty()).then(|| (self.git(&format!("grep -h ^ {commit} -- *.txt")), patch))
    }

    fn nothing_is_destroyed(&self, id: &str, landed: Option<&(String, String)>) {
        let made = self.noted(id, "made");
        let mut lost = lines_of_work(&made);
        lost.retain(|line| line.starts_with(id));
        let in_landing = lines_of_work(landed.map_or("", |(files, _)| files));
        lost.retain(|line| !in_landing.contains(line));
        if landed.is_none() && self.landings().contains_key(id) {
            let left = self.noted(id, "left");
            lost.retain(|line| !lines_of_work(&left).contains(line));
        }
        if !lost.is_empty() {
            let kept = self.sandbox.kept_work(id);
            let lost = &lost - &lines_of_work(&kept);
            assert!(lost.is_empty(), "{lost:?} is destroyed\n{}", self.sandbox.why(id));
        }
    }

    fn only_its_own_work_lands(&self, id: &str, patch: &str) {
        let start = self.git(&format!("grep -h ^ {} -- *.txt", self.noted(id, "start").trim()));
        let left = self.noted(id, "left");
        let (start, left) = (lines_of_work(&start), lines_of_work(&left));
        let marked = |sign: char| -> String {
            patch.split_inclusive('\n').filter(|line| line.starts_with(sign)).collect()
        };
        let (added, removed) = (marked('+'), marked('-'));
        assert!(!added.contains("<<<<<<<") && !added.contains("made"), "{patch}");
        let (added, removed) = (lines_of_work(&added), lines_of_work(&removed));
        assert!((&added - &removed).is_subset(&(&left - &start)), "not its own:\n{patch}");
        assert!((&removed - &added).is_subset(&(&start - &left)), "not its own:\n{patch}");
    }

    fn only_landings_move_the_branch(&self) {
        let landings = self.landings();
        for (left, found) in self.tips.iter().filter(|(left, found)| left != found) {
            let is_landing = landings.values().any(|it| it == found);
            // A branch that the user has deleted is made again, where the journal has it.
            if left.is_empty() && (is_landing || found == self.noted("a", "start").trim()) {
                continue;
            }
            assert!(is_landing, "it moved from {left} to {found}");
            let parent = self.git(&format!("rev-parse -q --verify {found}~"));
            assert!(parent.is_empty() || parent.trim() == left, "{found} is not on top of {left}");
        }
    }

    fn the_journal_and_the_branch_agree(&self) {
        assert!(matches!(self.code, Some(0 | 11)), "it exited {:?}", self.code);
        assert_eq!(self.code == Some(0), self.status["status"] == "COMPLETE");
        if self.code == Some(0) {
            let on_branch = self.git("rev-list flight/p --");
            // A landing that the user has rebased is known by its trailer.
            let rebased = self.sandbox.landed_nodes();
            let is_there = |(node, commit): (&str, &str)| {
                on_branch.contains(commit) || rebased.iter().any(|it| it == node)
            };
            assert!(self.landings().into_iter().all(is_there));
            assert_eq!(self.status["nodes"], json!({"a": "done", "b": "done"}));
        }
    }
}

/// Flies one seed, and says how it ended.
fn try_story(story: &Story) -> Vec<String> {
    let flown = fly(story);
    flown.the_journal_and_the_branch_agree();
    flown.only_landings_move_the_branch();
    for id in LEGS {
        let landed = flown.landed(id);
        flown.nothing_is_destroyed(id, landed.as_ref());
        if let Some((files, patch)) = landed {
            flown.only_its_own_work_lands(id, &patch);
            assert_eq!(flown.noted(id, "checked"), files, "another tree was checked");
            assert!(!lines_of_work(&files).contains(story.bad_line.as_str()), "its check is red");
        }
    }
    assert!(flown.sandbox.launches().windows(2).all(|pair| pair[0] != pair[1]), "a leg ran twice");
    let failures = flown.status["failed"].as_array().unwrap().iter();
    let mut tally: Vec<String> = failures.map(|it| format!("failed: {}", it["kind"])).collect();
    tally.extend(flown.landings().values().map(|_| "landed".into()));
    tally.push(flown.status["status"].to_string());
    tally
}

#[test]
fn seeds_that_have_found_faults_stay_mended() {
    // The user resets the branch under a delivered leg; prunes what `setup` made; and rebases the branch.
    for seed in [25, 146, 577, 784] {
        try_story(&Story::new(seed));
    }
}

#[test]
fn random_git_commands_break_no_guarantee() {
    let asked = std::env::var("CONTRAIL_TEST_SEEDS").unwrap_or("0..8".into());
    let (first, end) = asked.split_once("..").expect("seeds are given as FIRST..END");
    let (mut tally, mut failed) = (BTreeMap::<String, u32>::new(), Vec::new());
    for seed in first.parse().unwrap()..end.parse::<u64>().unwrap() {
        let story = Story::new(seed);
        match catch_unwind(AssertUnwindSafe(|| try_story(&story))) {
            Ok(outcomes) => outcomes.into_iter().for_each(|it| *tally.entry(it).or_default() += 1),
            Err(_) => {
                let Story { legs, user, is_chain, .. } = &story;
                eprintln!(
                    "CONTRAIL_TEST_SEEDS={seed}..{}: {legs:?}, the user {user:?}, a chain: {is_chain}\n",
                    seed + 1
                );
                failed.push(seed);
            }
        }
    }
    eprintln!("{tally:#?}");
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}
