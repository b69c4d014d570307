//! A check's result belongs to its tree alone.

use serde_json::{Value, json};

use super::{chain, project};
use crate::flight::agents::agent_leg;
use crate::flight::process::{RESUME, RUN, exit_code};
use crate::flight::queue::queued;
use crate::flight::{graph, mutating, with};
use crate::sandbox::Sandbox;

/// Legs that run `scripts` one after another, in a repository that ignores `cache` and `dist`.
fn legs(scripts: &[&str], settings: Value) -> Sandbox {
    let (sandbox, ids) = (Sandbox::with_repository(), &["a", "b", "c"][..scripts.len()]);
    sandbox.sh(r"printf 'cache\ndist\n' >> .gitignore; mkdir src; touch src/x; git add .; git commit -qm Base").ok();
    let nodes = Vec::from_iter(ids.iter().zip(scripts).map(|(id, script)| mutating(id, script)));
    let edges = Vec::from_iter(ids.windows(2).map(|pair| (pair[0], pair[1])));
    sandbox.write("dag.json", with(graph(&nodes, &edges), settings).to_string());
    sandbox
}

#[test]
fn a_check_that_fails_once_is_run_again_and_named() {
    let check = r#"[ $CONTRAIL_NODE != a ] || ! mkdir "$SANDBOX/failed""#;
    let sandbox = Sandbox::scripted(&with(chain(&["a"]), json!({"check": check})), "touch a");
    sandbox.fly_scripted("--repair 1", 0);
    assert_eq!(sandbox.launches(), ["worker a.1"]);
    sandbox.run("flight report-card p").ok().says("flaky check: a saw `[ $CONTRAIL_NODE");
}

#[test]
fn a_branch_that_turns_red_pauses_the_flight_and_its_work_lands_later() {
    for key in ["check", "setup"] {
        let mut dag = with(
            graph(&[agent_leg("a"), agent_leg("b"), agent_leg("c")], &[]),
            json!({"check": "true"}),
        );
        dag[key] =
            r#"[ ! -e "$SANDBOX/gone" ] || { echo error: the service is gone; exit 1; }"#.into();
        let sandbox = Sandbox::scripted(
            &dag,
            r#"touch $CONTRAIL_NODE; [ $CONTRAIL_NODE != a ] || touch "$SANDBOX/gone""#,
        );
        sandbox
            .fly_scripted("--repair 2 --jobs 1", 12)
            .says("the branch itself is red")
            .says("the service is gone");
        sandbox.run(RESUME).exits(12);
        sandbox.sh(r#"rm "$SANDBOX/gone""#).ok();
        sandbox.run(RESUME).ok();
        assert_eq!((sandbox.launches().len(), sandbox.failure_kinds()), (3, vec![]));
        if key == "check" {
            sandbox.offer_as_golden("red-branch");
        }
    }
}

#[test]
fn a_stale_lock_file_is_the_legs_fault_and_is_repaired() {
    let script = r#"case $CONTRAIL_NODE.$N in
        *.1) mkdir $CONTRAIL_NODE; echo "{\"name\": \"$CONTRAIL_NODE\", \"version\": \"1.0.0\"}" > $CONTRAIL_NODE/package.json
             echo '{"dependencies": {"a": "file:a"}}' > package.json ;;
        a.2) npm install --offline ;;
    esac"#;
    let dag = with(chain(&["a"]), json!({"setup": "npm ci --offline", "check": "true"}));
    let Some(sandbox) = project(&dag, script) else { return };
    sandbox.sh("echo node_modules >> .gitignore; echo '{\"lockfileVersion\": 3, \"packages\": {}}' > package-lock.json; git add .; git commit -qm Lock").ok();
    sandbox.fly_scripted("--repair 1 --no-preflight", 0);
    assert_eq!(sandbox.failure_kinds(), ["setup"]);
    let told = sandbox.packet("worker-a.2")["last_failure"]["tail"].to_string();
    assert!(told.contains("Missing: a@") && !told.contains("Usage"), "{told}");
}

#[test]
fn red_in_a_warm_folder_counts_only_once_it_is_red_in_a_new_one() {
    let check = "[ -e cache ] || mkdir cache dist; test -e dist";
    let sandbox = legs(&["touch a", "touch b"], json!({"check": check, "cache": ["cache/"]}));
    sandbox.run(RUN).ok();
}

#[test]
fn what_a_rejected_leg_built_serves_no_other() {
    let check = "mkdir -p cache; cp src/* cache; [ ! -e red ] && { [ ! -e needs ] || [ -e cache/rejected ]; }";
    let sandbox = legs(
        &["touch red src/rejected", "touch needs"],
        json!({"check": check, "cache": ["cache/"]}),
    );
    let mut dag: Value = serde_json::from_str(&sandbox.read("dag.json")).unwrap();
    dag["paths"][0]["edges"] = json!([]);
    sandbox.write("dag.json", dag.to_string());
    sandbox.run(&format!("{RUN} --jobs 1 --no-preflight")).exits(11);
    assert_eq!(sandbox.failure_kinds(), ["check", "check"]);
}

#[test]
fn a_tip_that_is_green_only_with_its_cache_is_not_complete() {
    let check = "mkdir -p cache; cp src/* cache; test -e cache/x";
    let sandbox =
        legs(&["touch a", "git mv src/x src/y"], json!({"check": check, "cache": ["cache/"]}));
    sandbox.run(RUN).exits(12).says("2 of 2 done").says("the branch itself is red");
    sandbox.sh("git switch -q flight/p; touch src/x; git add .; git commit -qm Mend; git switch -q main").ok();
    sandbox.run(RESUME).ok();
}

#[test]
fn no_leg_lands_under_a_check_that_has_been_amended() {
    let sandbox = Sandbox::with_repository();
    queued(&sandbox, &["a", "b"], json!({}));
    let driver = sandbox.start(&format!("{RUN} --land-jobs 2 --no-preflight"));
    sandbox.line_up(&["a", "b"]);
    let dag =
        with(serde_json::from_str(&sandbox.read("dag.json")).unwrap(), json!({"check": "false"}));
    sandbox.write("dag.json", dag.to_string());
    sandbox.run("flight amend p dag.json").ok();
    sandbox.release("checks");
    assert_eq!((exit_code(driver), sandbox.landed_nodes()), (Some(11), vec![]));
}

#[test]
fn a_submodule_that_setup_checks_out_is_there_for_every_leg() {
    let setup = "git -c protocol.file.allow=always submodule -q update --init; mkdir -p cache; touch cache/x";
    let settings = json!({"setup": setup, "check": "test -e inner/file", "cache": ["cache/"], "setup_inputs": [".gitmodules"]});
    let sandbox = legs(&["cp inner/file a", "cp inner/file b"], settings);
    let add = "git init -q ../inner; cd ../inner; touch file; git add .; git -c user.name=t -c user.email=t@localhost commit -qm File; cd -
        git -c protocol.file.allow=always submodule -q add $SANDBOX/inner inner; git commit -qm Inner";
    sandbox.sh(add).ok();
    sandbox.run(RUN).ok();
    assert_eq!(sandbox.of_checkpoints("flaky"), json!([null, null]));
}

#[test]
fn a_leg_cannot_tell_a_used_folder_from_a_new_one_and_lands_nothing_of_its_cache() {
    let look =
        r#"{ stat -c '%a %n' . src src/x; cat cache/key; } > "$SANDBOX/$CONTRAIL_NODE-sees""#;
    let first = format!(
        "{look}; chmod 700 . src; chmod 600 src/x; echo edited > cache/key; touch cache/left a"
    );
    let second =
        format!("{look}; test -e cache/left && sed -i /cache/d .gitignore && touch cache/own");
    let sandbox = legs(&[&first, &second], json!({"cache": ["cache/"]}));
    sandbox.sh("mkdir cache; echo given > cache/key; echo cache/key > .worktreeinclude").ok();
    sandbox.run(RUN).ok();
    assert_eq!(sandbox.read("../a-sees"), sandbox.read("../b-sees"));
    assert_eq!(sandbox.git_says("diff --name-only flight/p^ flight/p"), ".gitignore\ncache/own");
}

#[cfg(target_os = "linux")]
#[test]
fn no_server_that_an_earlier_command_left_answers_a_check() {
    let serves = r#"setsid flock "$SANDBOX/port" sh -c 'touch up; sleep 300' >/dev/null 2>&1 & until [ -e up ]; do sleep 0.01; done; rm up"#;
    let check = format!(r#"flock -n "$SANDBOX/port" true && {{ {serves}; }}"#);
    let sandbox = legs(&[&format!("{serves}; touch a"), "touch b"], json!({"check": check}));
    sandbox.run(RUN).ok();
    assert_eq!(
        (sandbox.of_checkpoints("flaky"), sandbox.processes()),
        (json!([null, null]), vec![])
    );
}

#[test]
fn the_check_tests_the_legs_code_though_the_persons_environment_has_the_checkouts() {
    let check = "$SANDBOX/venv/bin/python -c 'import lib; assert lib.ONE == 1'";
    let dag = with(chain(&["a"]), json!({"check": check}));
    let Some(mut sandbox) =
        Sandbox::scripted(&dag, "echo ONE = 2 > src/lib.py").with_programs(&["python3"])
    else {
        return;
    };
    sandbox.variables.push(("VIRTUAL_ENV", sandbox.root.join("venv").display().to_string()));
    let install = r#"mkdir src; echo ONE = 1 > src/lib.py; git add .; git commit -qm Lib; python3 -m venv --without-pip ../venv
        echo "$PWD/src" > "$(echo ../venv/lib/*/site-packages)/__editable__.lib.pth""#;
    sandbox.sh(install).ok();
    sandbox.fly_scripted("", 11).says("AssertionError");
}
