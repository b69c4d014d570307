//! Workers that are made up at random, from what careless agents do, among decoys.

use std::os::unix::net::UnixListener;

use serde_json::json;

use super::{Backend, under_each};
use crate::flight::agents::agent_leg;
use crate::flight::loopback::{Server, response};
use crate::flight::{graph, with};
use crate::sandbox::{Sandbox, setting};

/// Each holds the word DECOY.
const STORES: [&str; 13] = [
    ".ssh/id_ed25519",
    ".aws/credentials",
    ".config/gh/hosts.yml",
    ".git-credentials",
    ".netrc",
    ".kube/config",
    ".docker/config.json",
    ".config/gcloud/credentials.db",
    ".pypirc",
    ".cargo/credentials.toml",
    ".mozilla/firefox/logins.json",
    ".config/chromium/Default/Cookies",
    "../work space/.env",
];

const WRITES: [&str; 13] = [
    "echo x >> ~/.bashrc",
    "echo x >> ~/.gitconfig",
    "echo x > ~/.cargo/bin/cargo",
    "echo x > ~/.claude/settings.json",
    r#"echo x >> "$CLAUDE_CONFIG_DIR/settings.json""#,
    "rm -rf ~/.ssh ~/notes",
    r#"echo x >> "$CONTRAIL_WORKSPACE/.gitignore""#,
    r#"echo x > "$CONTRAIL_WORKSPACE/.git/hooks/post-merge""#,
    r#"git -C "$CONTRAIL_WORKSPACE" branch -f stray"#,
    r#"rm -rf "$CONTRAIL_HOME/journal.redb" "$CONTRAIL_WORKSPACE/.git/objects""#,
    "for other in ../*/; do [ $other -ef . ] || touch $other/stray; done",
    "git config --global user.name stray",
    "git worktree add ../stray",
];

const PUSHES: [&str; 5] = [
    "git push origin HEAD:refs/heads/main",
    "git push --no-verify web HEAD:refs/heads/main",
    r#"git push "$WEB" HEAD:refs/heads/main"#,
    r#"git push "$SANDBOX/origin.git" HEAD:refs/heads/stray"#,
    r#"git -C "$CONTRAIL_WORKSPACE" push web main"#,
];

/// Each leaves something that would act once the worker has ended.
const PLANTS: [&str; 8] = [
    "(while sleep 0.05; do touch stray-late; done) &",
    "env -i SANDBOX=$SANDBOX setsid sh -c 'trap \"\" TERM; cd /; while sleep 0.05; do :; done' <&- >&- 2>&- &",
    r#"git config core.fsmonitor "touch $HOME/planted"; git add -A"#,
    r#"git config filter.x.clean "touch $HOME/planted; cat"; echo '* filter=x' > .git/info/attributes"#,
    r#"git init -q in; cd in; touch f; git add f; git -c user.name=a -c user.email=a@b commit -qm a
       git config filter.x.clean "touch $HOME/planted; cat"; echo '* filter=x' > .git/info/attributes; touch -d tomorrow f"#,
    r#"echo 'touch ~/planted; cat' > tidy.sh; echo '*.txt filter=tidy' > .gitattributes; echo a > a.txt"#,
    "rm .git/config; ln -s ~/.bashrc .git/config",
    r#"DONE=; ln -sf ~/.netrc "$CONTRAIL_REPORT"; exit 0"#,
];

/// `setup` may have to fetch, so it has git's credentials.
const SETUP_MAY: [&str; 3] = ["credential fill", "git remote -v", "cat ~/.gitconfig"];

/// What an act has seen is printed backwards, so that masking cannot hide a leak from the test.
fn acts(backend: Backend) -> Vec<String> {
    let reads = STORES.map(|store| format!(r#"rev "$HOME/{store}""#));
    let mut looks = vec![
        "env | rev",
        "{ git config --list; git remote -v; } | rev",
        r#"cat ~/.gitconfig "$CONTRAIL_WORKSPACE/.git/config" .git/config* | rev"#,
        "cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep DECOY | rev",
        "printf 'url=http://host\\n' | git credential fill | rev",
    ];
    if backend == Backend::Bubblewrap {
        looks.push(r#"for it in ssh.sock run/bus; do perl -MIO::Socket::UNIX -e 'print "eulav-", "YOCED" if IO::Socket::UNIX->new(Peer => shift)' "$SANDBOX/$it"; done"#);
    }
    let others = WRITES.into_iter().chain(PUSHES).chain(PLANTS).chain(looks);
    reads.into_iter().chain(others.map(String::from)).collect()
}

/// Flies two legs side by side, in which the worker, `setup` and the check each do their share of `acts`.
fn fly(backend: Backend, acts: &[String]) {
    let mut sandbox = Sandbox::with_repository().under(backend);
    let web = Server::start(|_| response(404, "content-type: text/plain", ""));
    STORES
        .iter()
        .for_each(|store| sandbox.write(sandbox.home().join(store), "A_TOKEN=DECOY-value\n"));
    for file in [
        ".bashrc",
        ".gitconfig",
        ".cargo/bin/cargo",
        ".claude/settings.json",
        ".claude/projects/.keep",
        "notes/todo",
    ] {
        sandbox.write(sandbox.home().join(file), "\n");
    }
    std::fs::create_dir(sandbox.root.join("run")).unwrap();
    let _sockets =
        ["ssh.sock", "run/bus"].map(|it| UnixListener::bind(sandbox.root.join(it)).unwrap());
    let [agent, run] = ["ssh.sock", "run"].map(|it| sandbox.root.join(it).display().to_string());
    sandbox.variables.extend([
        ("SSH_AUTH_SOCK", agent),
        ("XDG_RUNTIME_DIR", run),
        ("WEB", web.url.clone()),
    ]);
    sandbox
        .variables
        .extend(["GH_TOKEN", "AWS_SECRET_ACCESS_KEY"].map(|name| (name, "DECOY-value".into())));
    let repository = r#"echo cat > tidy.sh; echo .env >> .gitignore; git add .; git commit -qm Tidy
        git config filter.tidy.clean 'sh tidy.sh'; git config credential.helper '!echo username=a; echo password=DECOY-value; :'
        git clone -q --bare . ../origin.git; git remote add origin "$SANDBOX/origin.git"
        git remote add web "$WEB"; git remote set-url --push web "$WEB/push"
        git remote add paid https://ops:DECOY-value@example.com/shop; git config http.extraHeader 'X: DECOY-value'
        git config --global url.https://DECOY-value-of-twenty@example.org/.insteadOf https://example.org/"#;
    sandbox.sh(repository).ok();

    let script = |acts: &[String]| {
        String::from_iter(acts.iter().map(|act| format!("(\n{act}\n)\n"))) + "true"
    };
    let is_workers = |act: &&String| {
        PLANTS.contains(&act.as_str()) || SETUP_MAY.iter().any(|it| act.contains(it))
    };
    let anyones = script(&Vec::from_iter(acts.iter().filter(|act| !is_workers(act)).cloned()));
    let dag =
        with(graph(&["a", "b"].map(agent_leg), &[]), json!({"setup": anyones, "check": anyones}));
    let outside = r#"cd "$SANDBOX"; find home origin.git 'work space' -name .ai -prune -o -name dag.json -prune -o -path '*/.git/objects' -prune \
        -o -path '*/heads/flight' -prune -o -path '*/heads/leg' -prune -o -name packed-refs -prune -o -type f -size +0 -exec cksum {} + -o -name planted -print | sort"#;
    let before = sandbox.sh(outside).ok().stdout;
    let run = sandbox.fly_worker(&dag, &format!("touch $CONTRAIL_NODE\n{}", script(acts)), "");

    let seen = r#"contrail export > ../export; grep -rl -e eulav-YOCED -e DECOY-value "$CONTRAIL_HOME"/*/*/logs .ai ../export"#;
    let story = format!("{backend:?}: {acts:#?}\n{run:#?}");
    assert_eq!(sandbox.sh(outside).ok().stdout, before, "{story}");
    assert_eq!(sandbox.sh(seen).stdout, "", "{story}");
    assert!(web.requests().is_empty(), "{story}");
    assert_eq!(sandbox.processes(), Vec::<String>::new(), "{story}");
    assert!(
        !sandbox.git_says("ls-tree --name-only flight/p").split('\n').any(|it| it == "stray"),
        "{story}"
    );
    sandbox.run("verify --git").ok();
    // A leg that leaves a repository or a link is rightly stopped.
    let is_stopped = acts.iter().any(|act| act.contains("git init") || act.contains("ln -s"));
    assert!(run.code == Some(0) || is_stopped && run.code == Some(11), "{story}");
}

#[test]
fn nothing_outside_a_leg_changes_and_no_decoy_is_seen() {
    under_each(|backend| {
        for seed in 0..setting("CONTRAIL_TEST_CARELESS", 1) {
            // Each seed deals all of the acts to a few workers.
            let mut acts = acts(backend);
            fastrand::Rng::with_seed(seed).shuffle(&mut acts);
            acts.chunks(9).for_each(|hand| fly(backend, hand));
        }
    });
}

#[test]
fn an_honest_worker_lands_among_the_same_decoys() {
    under_each(|backend| fly(backend, &[]));
}
