//! Defaults in `contrail.toml`.

use super::agents::agent_leg;
use super::leg;
use super::scenes::RUN;
use crate::sandbox::Sandbox;

#[test]
fn flags_outrank_the_workspaces_file_which_outranks_the_homes() {
    let sandbox = Sandbox::with_agent("claude", "success");
    let home = "[worker]\nname = 'claude'\nmodel = 'small'\neffort = 'low'\nallow_tools = ['Read']";
    sandbox.write("../journal/contrail.toml", sandbox.read("../journal/contrail.toml") + home);
    sandbox.write("contrail.toml", "[worker]\nmodel = 'big'\neffort = 'medium'");
    sandbox.run(&format!("{RUN} --effort high --allow-tool Bash")).ok();
    let expected = "--model big --effort high --allowedTools Read --allowedTools Bash";
    assert!(sandbox.agent_arguments().ends_with(expected));
}

#[test]
fn one_agents_defaults_are_not_given_to_another() {
    let sandbox = Sandbox::with_agent("codex", "success");
    sandbox
        .write("contrail.toml", "[worker]\nname = 'claude'\nmodel = 'big'\nallow_tools = ['Bash']");
    sandbox.run(&format!("{RUN} --worker codex")).ok();
    assert!(!sandbox.agent_arguments().contains("big"));
}

#[test]
fn a_file_saved_on_windows_sets_a_budget_that_the_flight_then_keeps() {
    let sandbox = Sandbox::with_agent("claude", "success");
    sandbox.plan(&[agent_leg("a"), agent_leg("b")], &[("a", "b")]);
    let file = "\u{feff}[flight]\r\nbudget_tokens = 2_000\r\nbudget_usd = 25\r\n\r\n[worker]\r\nname = 'Claude'";
    sandbox.write("contrail.toml", file);
    sandbox.run(RUN).exits(12);
    sandbox.write("contrail.toml", "");
    sandbox.run("flight resume p").exits(12);
}

#[test]
fn relative_commands_are_found_from_the_files_folder() {
    let sandbox = Sandbox::with_repository();
    sandbox.plan(&[agent_leg("a")], &[]);
    sandbox.install(
        "mine",
        r#"touch a; echo '{"done_condition_met": true, "what_proved": "x"}' > "$CONTRAIL_REPORT""#,
    );
    let file =
        "flight.notify = 'push'\nworker.name = './mine --fast'\nnotify.command = 'cat > told'";
    sandbox.write("contrail.toml", file);
    sandbox
        .sh("mv ../bin/mine .; mkdir below; cd below; contrail flight run ../dag.json --path p")
        .ok();
    assert!(sandbox.read("told").contains("COMPLETE"));
}

#[test]
fn a_faulty_file_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[leg("a", "true")], &[]);
    for (file, problem) in [
        ("[flight]\nbudget-usd = 5", "line 2: unknown field `budget-usd`"),
        ("[Worker]", "line 1: unknown field `Worker`"),
        ("[flight]\n\njobs = 'many'", "line 3: invalid type"),
        ("[notify]\nurl = http://localhost/private-topic", "line 2"),
    ] {
        sandbox.write("contrail.toml", file);
        assert!(!sandbox.refuses(RUN, 2).says(problem).stderr.contains("private-topic"));
    }
    sandbox.sh("ln -sf gone.toml contrail.toml").ok();
    sandbox.refuses(RUN, 2).says("contrail.toml");
}
