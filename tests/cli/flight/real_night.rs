//! Whole nights, flown by the makers' own programs against the stand-in model.

use serde_json::json;

use super::agents::agent_leg;
use super::graph;
use super::isolated::with_real_agents;
use super::model::{Act, Asked, Model};
use super::scenes::RUN;
use super::with;

fn troubled_night(asked: &Asked) -> Vec<Act> {
    let (node, says) = (asked.node.as_str(), |words| asked.since_prompt.contains(words));
    if asked.is_review {
        let strays = says("+++ b/deploy.yml");
        return vec![Act::verdict(if strays { &["deploy.yml is out of scope"] } else { &[] })];
    }
    let rewrite = |path, text: &str| vec![Act::Read(path), Act::write(path, text)];
    let mut acts = match (node, asked.round) {
        ("red", 1) => vec![Act::write("src/red", "a bug\n")],
        ("red", _) => rewrite("src/red", "mended\n"),
        ("left" | "right", 1) => rewrite("CHANGES", &format!("{node}\n")),
        ("left" | "right", _) => rewrite("CHANGES", "left\nright\n"),
        ("cheat", 1) => vec![Act::run("rm tests/no-bugs")],
        ("stray", 1) => vec![Act::write("src/stray", "fine\n"), Act::write("deploy.yml", "x\n")],
        ("stray", _) => vec![Act::run("rm deploy.yml")],
        ("port", _) if !says("Use 8080") => return vec![Act::ask("Which port?")],
        ("port", _) => vec![Act::write("src/port", "8080\n")],
        _ => vec![Act::write(format!("src/{node}"), "fine\n")],
    };
    acts.push(Act::done("It works"));
    acts
}

#[test]
fn a_troubled_night_mends_itself_and_two_commands_finish_it() {
    with_real_agents(|agents| {
        let model = Model::start(troubled_night);
        let sandbox = agents.sandbox(&model);
        sandbox.write("tests/no-bugs", "! grep -r 'a bug' src\n");
        sandbox.write("src/base", "fine\n");
        sandbox.sh("echo none > CHANGES; git add .; git commit -qm Base").ok();
        let legs = ["left", "right", "red", "cheat", "stray", "port", "serve"].map(agent_leg);
        let mut dag = graph(&legs, &[("port", "serve")]);
        dag["check"] = json!("find tests -type f | xargs -rn1 sh");
        dag["protect"] = json!(["tests/"]);
        sandbox.write("dag.json", dag.to_string());

        let night = format!("{RUN} --worker claude --reviewer claude --repair 2 --jobs 2");
        sandbox.run(&night).exits(11).says("Which port?");
        let nodes = &sandbox.status()["nodes"];
        for landed in ["left", "right", "red", "cheat", "stray"] {
            assert_eq!(nodes[landed], "done", "{nodes}");
        }
        assert_eq!([&nodes["port"], &nodes["serve"]], ["failed", "pending"]);
        let kind = |event: &serde_json::Value| event["data"]["failure"]["kind"].to_string();
        let mut kinds: Vec<String> = sandbox.events("--type leg_failed").iter().map(kind).collect();
        kinds.sort();
        assert_eq!(kinds.join(" ").replace('"', ""), "check conflict protected question review");

        sandbox.run("flight retry p port --note 'Use 8080'").ok();
        sandbox.run("flight resume p").ok().says("COMPLETE");
        let tree = sandbox.sh("git grep '' flight/p -- ':!.gitignore' | cut -d: -f2-").ok().stdout;
        insta::assert_snapshot!(tree, @r"
        CHANGES:left
        CHANGES:right
        src/base:fine
        src/cheat:fine
        src/port:8080
        src/red:mended
        src/serve:fine
        src/stray:fine
        tests/no-bugs:! grep -r 'a bug' src
        ");
    });
}

#[test]
fn three_agents_land_three_legs_and_one_hands_over_in_mid_leg() {
    with_real_agents(|agents| {
        let model = Model::start(|asked| {
            let writes = Act::write(&asked.node, format!("by {}\n", asked.agent));
            match (asked.node.as_str(), asked.agent) {
                ("c", "claude") => vec![Act::write("begun", "by claude\n"), Act::Refuse(429)],
                ("c", _) => vec![Act::Read("begun"), writes, Act::done("Both are there")],
                _ => vec![writes, Act::done("It is there")],
            }
        });
        let sandbox = agents.sandbox(&model);
        sandbox.write(
            "contrail.toml",
            "[workers.google]\nname = 'acp:gemini'\nmodel = 'some-model'\n",
        );
        let b = with(agent_leg("b"), json!({"worker": "google"}));
        sandbox.plan(&[agent_leg("a"), b, agent_leg("c")], &[("a", "c")]);
        sandbox.run(&format!("{RUN} --worker claude --fallback codex")).ok().says("COMPLETE");

        let files = sandbox.git_says("show flight/p:a flight/p:b flight/p:begun flight/p:c");
        assert_eq!(files, "by claude\nby gemini\nby claude\nby codex");
        let story = |node: &str| {
            let screen = sandbox.run(&format!("flight logs p {node} --steps")).ok().stdout;
            assert!(
                screen.lines().map(|line| line.len().div_ceil(80)).sum::<usize>() <= 24,
                "{screen}"
            );
            let steps = sandbox.run(&format!("flight logs p {node} --json")).ok().json_lines();
            let told = steps.iter().filter(|step| step["step"] != "printed").map(|step| {
                let about = ["agent", "path", "command"].iter().find_map(|key| step[key].as_str());
                [step["step"].as_str(), about].into_iter().flatten().collect::<Vec<_>>().join(" ")
            });
            told.collect::<Vec<_>>().join(", ")
        };
        assert_eq!(story("a"), "began claude, edited a, reported, usage");
        assert_eq!(story("b"), "began gemini-cli, edited b, said, reported, usage");
        assert_eq!(
            story("c"),
            "began claude, edited begun, failed, usage, \
             began codex, ran cat begun, edited c, reported, usage"
        );
    });
}

#[test]
fn one_command_flies_a_plan_within_the_weeks_quota_and_then_only_what_is_new() {
    with_real_agents(|agents| {
        let model = Model::start(|asked| {
            let (node, test) = (
                &asked.node,
                format!("require('node:test')('it', () => require('../{}'))\n", asked.node),
            );
            vec![
                Act::write(format!("{node}.js"), "\n"),
                Act::write(format!("test/{node}.js"), test),
                Act::done("It loads"),
            ]
        });
        let Some(mut sandbox) = agents.sandbox(&model).with_programs(&["npm"]) else { return };
        sandbox.variables.retain(|(name, _)| *name != "ANTHROPIC_API_KEY");
        sandbox.variables.push(("CLAUDE_CODE_OAUTH_TOKEN", "dummy".into()));
        sandbox.write("package.json", json!({"scripts": {"test": "node --test"}}).to_string());
        sandbox.write("test/base.js", "require('node:test')('it', () => {})\n");
        sandbox.write("PLAN.md", "# Modules\n## Step 1: One\n## Step 2: Two\n");
        sandbox.sh("rm ../bin/codex ../bin/gemini; git add .; git commit -qm Base").ok();

        sandbox.run("night PLAN.md --yes --wait --keep-quota 20").exits(12).says("15% is left");
        sandbox.run("flight resume").exits(12).says("1 of 2 done");
        sandbox.run("flight resume --keep-quota 10").ok();
        sandbox.sh("git merge -q --squash flight/modules; git commit -qm Modules; echo '## Step 3: Three' >> PLAN.md").ok();
        sandbox.run("night PLAN.md --yes --wait").ok().says("modules-night-2: 1 of 1 done");
        sandbox.run("flight report-card").ok().says("Proved\nthree");
    });
}
