//! `contrail night`: the first night, and every one after it.

use serde_json::json;

use super::held;
use super::terminal::Terminal;
use crate::sandbox::{Run, Sandbox, eventually};

pub const PLAN: &str =
    "# Greetings\n\nBe brief.\n\n- [ ] Say hello\n- [ ] Say goodbye\n\n## Won't do\n- [ ] Shout\n";
pub const NIGHT: &str = "night PLAN.md --yes --wait --worker worker";
/// Each leg writes a file of its own name.
pub const WRITES: &str = r#"echo done > "$CONTRAIL_NODE""#;

impl Sandbox {
    /// A repository whose `make test` passes unless there is a file `red`, with a committed plan and a worker.
    pub fn at_dusk(plan: &str, script: &str) -> Option<Self> {
        let sandbox = Self::with_repository().with_programs(&["make"])?;
        sandbox.write("PLAN.md", plan);
        sandbox.write("Makefile", "test:\n\ttest ! -e red\n");
        sandbox.sh("git rm -q .gitignore; git add .; git commit -qm Plan").ok();
        sandbox.put_worker("worker", script);
        Some(sandbox)
    }

    /// The nodes that the worker has been started on since this was last asked.
    pub fn take_launches(&self) -> String {
        self.sh("touch ../launches; cut -d' ' -f2 ../launches | xargs; : > ../launches")
            .ok()
            .stdout
            .trim()
            .into()
    }

    #[track_caller]
    fn night(&self, flags: &str) -> Run {
        self.run(&format!("{NIGHT} {flags}"))
    }
}

#[test]
fn one_screen_says_what_was_worked_out_and_nothing_starts_unasked() {
    let Some(sandbox) = Sandbox::at_dusk(PLAN, WRITES) else { return };
    let screen = sandbox.refuses("night PLAN.md --worker worker", 4).says("--yes").stdout;
    insta::assert_snapshot!(screen.lines().filter(|it| !it.contains("confined")).collect::<Vec<_>>().join("\n"), @r"
    greetings: 2 legs, onto the new branch flight/greetings
      say-hello    Say hello
      say-goodbye  Say goodbye

      note         left out, because their heading puts them off or rules them out: Shout
      context      every leg is told the other 1 line of the plan
      check        make test
      worker       worker
      repairs      a leg that is red or conflicts gets 2 more attempts to mend itself
      cap          $20.00 or 40000000 tokens
    ");
    let graph = sandbox.run("night PLAN.md --dry-run --json").ok().json();
    assert_eq!(json!([graph["check"], graph["paths"][0]["id"]]), json!(["make test", "greetings"]));
    sandbox.write("contrail.toml", "[flight]\ncheck = 'true'\nprotect = ['Makefile']\n");
    let check = |flags| {
        sandbox.run(&format!("night PLAN.md --dry-run --json {flags}")).ok().json()["check"].clone()
    };
    assert_eq!([check(""), check("--check ls")], ["true", "ls"]);
    assert!(sandbox.events("").is_empty());
    let flags = sandbox
        .run("night -h")
        .ok()
        .stdout
        .lines()
        .filter(|it| it.trim_start().starts_with('-'))
        .count();
    assert!(flags <= 10, "{flags}");
}

#[test]
fn what_would_spoil_the_night_is_refused_and_leaves_nothing() {
    let Some(sandbox) = Sandbox::at_dusk(PLAN, WRITES) else { return };
    sandbox.refuses("night PLAN.md --yes", 4).says("no coding agent is installed");
    sandbox.put_program("claude", r#"test "$1" != auth"#);
    sandbox.refuses("night PLAN.md --yes", 4).says("not logged in");
    sandbox.put_program("claude", "true");
    sandbox.put_program("codex", "true");
    sandbox.refuses("night PLAN.md --yes", 4).says("claude, codex");
    sandbox.refuses("night PLAN.md --yes --worker codex --keep-quota 20", 2).says("does not say");
    sandbox.refuses("night PLNA.md --yes --worker worker", 2).says("PLNA.md");
    sandbox.refuses("night Makefile --yes --worker worker", 2).says("no plan");
    sandbox.refuses(&format!("{NIGHT} --name main"), 2);
    sandbox.refuses(&format!("{NIGHT} --until soon"), 2).says("07:00");
    sandbox.sh("touch red; git add red; git commit -qm Red").ok();
    sandbox.refuses(NIGHT, 4).says("before any leg had run");
    sandbox.sh("git rm -q Makefile; git commit -qm Bare").ok();
    sandbox.refuses(NIGHT, 4).says("no test command");
    assert_eq!(sandbox.sh("git status --short --ignored; git branch --list 'flight/*'").stdout, "");
    assert!(sandbox.events("").is_empty());
}

#[test]
fn on_a_terminal_it_asks_for_the_agent_and_remembers_it() {
    let Some(sandbox) = Sandbox::at_dusk(PLAN, WRITES) else { return };
    ["claude", "codex"].iter().for_each(|agent| sandbox.put_program(agent, "true"));
    let Some(terminal) = Terminal::open(&sandbox, "contrail night PLAN.md") else { return };
    for (question, answer) in [("Which agent", "codex"), ("later nights", "y"), ("Fly it", "n")] {
        terminal.reply(question, answer);
    }
    terminal.shows("nothing was started");
    sandbox.run("night PLAN.md --dry-run").ok().says("worker       codex");
    assert_eq!(sandbox.git_says("status --short"), "");
}

#[test]
fn a_landed_task_is_never_flown_again_however_its_branch_was_taken() {
    let later = "echo notes >> say-hello; git commit -qam Later";
    for (taken, name) in [
        ("true", "greetings"),
        ("git merge -q flight/greetings", "greetings-night-2"),
        (
            "git commit -qm Other --allow-empty; git cherry-pick ..flight/greetings",
            "greetings-night-2",
        ),
        (
            &format!(
                "git merge -q --squash flight/greetings; git commit -qm Squash; git branch -qD flight/greetings; {later}"
            ),
            "greetings-night-2",
        ),
    ] {
        for is_committed in [true, false] {
            let Some(sandbox) = Sandbox::at_dusk(PLAN, WRITES) else { return };
            if !is_committed {
                sandbox.sh("git rm -q --cached PLAN.md; git commit -qm Untrack").ok();
            }
            sandbox.night("").ok().says("COMPLETE");
            assert_eq!(sandbox.take_launches(), "say-hello.1 say-goodbye.1");
            sandbox.sh(taken).ok();
            sandbox.night("").ok().says("nothing is open");
            sandbox.write(
                "PLAN.md",
                sandbox.read("PLAN.md").replace("brief.\n\n", "brief.\n\n- [ ] Wave\n"),
            );
            sandbox.night("").ok().says(&format!("COMPLETE  {name}:"));
            assert_eq!(sandbox.take_launches(), "wave.1", "{taken}");
            sandbox.sh(&format!("git cat-file -e flight/{name}:say-goodbye")).ok();
            assert_eq!(
                sandbox.git_says("status --short"),
                if is_committed { " M PLAN.md" } else { "?? PLAN.md" }
            );
        }
    }
}

#[test]
fn a_changed_task_is_flown_a_failed_one_is_tried_again_and_a_discarded_night_counts_for_nothing() {
    let fails_once = format!(
        r#"{WRITES}; echo $N >> "$CONTRAIL_NODE"; test "$CONTRAIL_NODE.$N" != say-goodbye.1"#
    );
    let Some(sandbox) = Sandbox::at_dusk(PLAN, &fails_once) else { return };
    sandbox.night("").exits(11);
    sandbox.night("").ok().says("again, as it failed");
    assert_eq!(sandbox.take_launches(), "say-hello.1 say-goodbye.1 say-goodbye.2");
    assert!(sandbox.packet("worker-say-hello.1")["prompt"].as_str().unwrap().contains("Be brief."));
    sandbox.write("PLAN.md", PLAN.replace("Say hello", "Say hello twice"));
    sandbox.night("").ok().says("has changed since they landed: Say hello twice");
    assert_eq!(sandbox.take_launches(), "say-hello-twice.1");
    sandbox.sh("git branch -D flight/greetings").ok();
    sandbox.run("night PLAN.md --worker worker --dry-run").ok().says("greetings-night-2: 2 legs");
}

#[test]
fn each_landing_ticks_only_its_own_task_and_ticks_never_conflict() {
    let story = |id| {
        format!("{{\"id\": \"{id}\", \"title\": \"T\", \"dependsOn\": [], \"passes\": false}}")
    };
    let plan = format!(
        "\u{feff}{{\"userStories\": [\r\n{}\r\n]}}",
        ["a", "b", "c"].map(story).join(",\r\n")
    );
    let meddles = format!(
        r#"{WRITES}; sed -i.old s/false/true/ PLAN.md; rm PLAN.md.old; test $CONTRAIL_NODE != c"#
    );
    let Some(sandbox) = Sandbox::at_dusk(&plan, &meddles) else { return };
    sandbox.night("--name n").exits(11);
    assert_eq!(sandbox.failure_kinds(), ["worker"]);
    assert_eq!(sandbox.sh("git show flight/n:PLAN.md").stdout, plan.replacen("false", "true", 2));
    assert_eq!(
        sandbox.git_says("log --format= --numstat main..flight/n -- PLAN.md"),
        "1\t1\tPLAN.md\n1\t1\tPLAN.md"
    );
}

#[test]
fn a_sentence_flies_in_the_background_and_short_commands_find_it() {
    let Some(sandbox) = Sandbox::at_dusk(PLAN, &format!("{WRITES}; {}", held("leg"))) else {
        return;
    };
    let night = "night 'Make --json work for the list' --yes --worker worker";
    sandbox.run(night).ok().says("in the background");
    sandbox.run(night).ok().says("FLYING  make-json-work-for-list");
    sandbox.release("leg");
    eventually("it lands", || sandbox.run("flight status").stdout.contains("COMPLETE"));
    sandbox.run("flight diff make-j").ok().says("+done");
    sandbox.run("flight pr --dry-run").ok().says("Make --json work for the list\n");
    sandbox.run(night).ok().says("nothing is open");

    sandbox.put_worker("worker", "false");
    sandbox.night("").exits(11);
    sandbox.refuses("flight why say", 2).says(r#""say-goodbye", "say-hello""#);
    sandbox.run("flight retry say-h").ok();
    sandbox.run("night 'Wave back' --yes --wait --worker worker").exits(11);
    sandbox.refuses("flight status", 2).says(r#""greetings", "wave-back""#);
}

#[test]
fn until_pauses_with_the_files_kept_and_a_resume_goes_on() {
    let script =
        r#"if test -e begun; then touch "$CONTRAIL_NODE"; else touch begun; sleep 600; fi"#;
    let Some(sandbox) = Sandbox::at_dusk(PLAN, script) else { return };
    sandbox.night("--until 4s").exits(12).says("--until");
    sandbox.run("flight resume").ok().says("COMPLETE");
    assert_eq!(sandbox.recorded("attempt_deferred")[0]["cause"], "morning");
    assert_eq!(sandbox.take_launches(), "say-hello.1 say-hello.1 say-goodbye.1");
    sandbox.offer_as_golden("night");
}

#[test]
fn a_landing_passes_the_commit_hook_and_is_signed() {
    let subject = r#"case $N in 1) s=Stuff;; *) s="feat: $CONTRAIL_NODE";; esac
        report "{\"done_condition_met\": true, \"what_proved\": \"$(seq 99 | xargs)\", \"subject\": \"$s\"}""#;
    let sandbox = Sandbox::at_dusk("- [ ] Greet", &format!("{WRITES}; {subject}"));
    let Some(sandbox) = sandbox.and_then(|it| it.with_programs(&["ssh-keygen"])) else { return };
    sandbox.write(".git/hooks/commit-msg", "#!/bin/sh\n! grep '.\\{101\\}' \"$1\" && head -1 \"$1\" | grep ^feat: || { echo Say feat; exit 1; }");
    sandbox.sh("chmod +x .git/hooks/commit-msg; ssh-keygen -qt ed25519 -N '' -f ../key").ok();
    sandbox.sh("git config gpg.format ssh; git config user.signingKey \"$SANDBOX/key\"; git config commit.gpgSign true").ok();
    sandbox.night("--name n").ok();
    assert_eq!(sandbox.failure_kinds(), ["message"]);
    assert_eq!(sandbox.packet("worker-greet.1")["recent_subjects"][0], "Plan");
    assert!(
        sandbox.packet("worker-greet.2")["last_failure"]["tail"]
            .as_str()
            .unwrap()
            .contains("Say feat")
    );
    sandbox.sh("git cat-file -p flight/n").says("gpgsig").says("\n\nfeat: greet\n");

    sandbox.sh("ssh-keygen -qp -P '' -N passphrase -f ../key").ok();
    sandbox.run("night 'Wave back' --yes --wait --worker worker").ok().says("not signed");
}
