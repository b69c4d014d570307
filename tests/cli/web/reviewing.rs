//! The review, and a whole morning on a phone.

use serde_json::json;

use super::chromium::Browser;
use super::{MARKUP, Server, flight_page};
use crate::flight::agents::agent_leg;
use crate::flight::github::GitHub;
use crate::flight::proof::{chain, project};
use crate::flight::scripted::{ASKS, one_leg};
use crate::flight::{graph, held, mutating, with};
use crate::sandbox::{Sandbox, eventually};

#[test]
fn a_morning_is_finished_on_a_phone_by_keyboard_from_the_inbox() {
    let script = format!(
        "case $CONTRAIL_NODE.$N in
        ask.1) {ASKS} ;;
        doubt.*) change_sum; because 'Sums begin at one' ;;
        proved.*) echo 'exports.one = () => 1' > one.js; case_for one | sed 's/sum/one/' > test/one.js ;;
        revision.*) sed -i 's/8080/9090/' ask ;;
        *) printf 'first\\nport 8080\\n' > $CONTRAIL_NODE ;; esac"
    );
    let dag = chain(&["proved", "doubt", "unwanted", "ask"]);
    let Some(mut sandbox) = project(&dag, &script) else { return };
    let Some(github) = GitHub::hosting(&mut sandbox) else { return };
    let Some(browser) = Browser::start(&sandbox) else { return };
    sandbox.variables.push(("CONTRAIL_FOLLOW_SECS", "0.2".into()));
    sandbox.fly_scripted("", 11);
    let server = Server::start(&sandbox);
    browser.emulate(390, "dark");
    browser.go(&server.url);
    browser.type_into("#items textarea[required]", "8080");
    browser.choose("#items", "Answer");
    browser.until_tells("It is recorded");
    sandbox.until_node_is("ask", "done");

    browser.choose("#items", "Review");
    browser.until_shows("[data-leg=doubt]", "Sums begin at one");
    let legs = "[...document.querySelectorAll('[data-leg]')].map(it => [it.dataset.leg, it.open, it.querySelector('pre').dataset.file])";
    assert_eq!(
        browser.eval(legs),
        json!([
            ["doubt", true, "test/sum.js"],
            ["unwanted", true, "unwanted"],
            ["ask", true, "ask"],
            ["proved", false, "one.js"]
        ])
    );
    browser.until_shows("[data-leg=proved] summary", "3 tests, from 2");
    browser.is_accessible("the review");
    browser.emulate(390, "dark");
    browser.choose("[data-leg=doubt]", "Accept…");
    browser.choose("[data-leg=doubt]", "Let it stand");
    browser.until_shows("[data-leg=doubt] #toast", "It is recorded");
    browser.until_shows("[data-leg=doubt]", "despite this");

    browser.choose("[data-leg=unwanted]", "Drop…");
    browser.until_shows("[data-leg=unwanted] .fallout", "Nothing else has to go");
    browser.choose("[data-leg=unwanted]", "Take it out");
    browser.until_tells("It is out of the flight");

    browser.eval("document.querySelector('[data-file=ask]').focus()");
    browser.keys("\u{E015}\u{E015}\u{E007}Use 9090");
    browser.post("/refresh", json!({}));
    browser.choose("main", "Review by file");
    browser.until(
        "document.querySelector('#files [data-n=\"2\"] + .note textarea')?.value == 'Use 9090'",
    );
    browser.choose("main", "1 note to send");
    browser.choose("#notes", "Revise");
    browser.until_tells("The worker has it");
    browser.until_shows("[data-file=ask]", "+port 9090");
    assert_eq!(
        browser.eval("[document.querySelector('.note'), Object.keys(localStorage)]"),
        json!([null, ["token"]])
    );
    let told = sandbox.packet("worker-revision.1")["prompt"].to_string();
    assert!(told.contains(r"At ask:2, as the leg ask left it:\n> +port 8080\nUse 9090"), "{told}");

    browser.until_shows("h1", "COMPLETE");
    browser.choose("#pull", "Open a pull request…");
    browser.click("#pull [name=follow]");
    browser.choose("#pull", "Push and open it");
    browser.until_tells("The pull request is open");
    assert!(github.text().contains("4 of 5 done, 1 dropped"), "{}", github.text());
    {
        let mut state = github.state();
        state.open_thread("eve", "ask", MARKUP);
        ["main", "flight/p"].iter().for_each(|branch| state.fail_check(branch, MARKUP));
    }
    browser.until_shows("#threads", "ask:1");
    browser.until_shows("#checks", MARKUP);
    browser.until_shows("#following", "waits for reviews");
    browser.choose("#pull", "Stop following…");
    browser.choose("#pull", "Stop following");
    browser.until_shows("#pull", "It is not followed");
}

#[test]
fn the_review_has_renames_commits_by_hand_and_each_landing_and_folds_what_nobody_reads() {
    let work = format!(
        r"case $N in 1) git mv old new; seq 500 > long; printf '\0' > binary; echo x > yarn.lock; echo '{MARKUP}' > '<b>é'; seq 40000 > huge ;;
        *) echo later >> new ;; esac"
    );
    let sandbox = Sandbox::scripted(&one_leg(json!({})), &work);
    sandbox.sh("seq 9 > old; git add old; git commit -qm Old; git config diff.noprefix true").ok();
    sandbox.fly_scripted("", 0);
    sandbox.sh("contrail flight revise p a --note Again; contrail flight resume p").ok();
    sandbox.sh("git switch -q flight/p; echo mine > by-hand; git add by-hand; git commit -qm 'My <own>'; git switch -q main").ok();
    let (server, flight) = (Server::start(&sandbox), flight_page(&sandbox));
    for query in ["", "?by=file"] {
        let page = server.page(&format!("{flight}/review{query}"));
        let is_open = |name: &str| {
            page.split_once(&format!("><summary><code>{name}</code>")).unwrap().0.ends_with("open")
        };
        assert_eq!(
            ["long", "binary", "yarn.lock", "by-hand", "&lt;b&gt;é"].map(is_open),
            [false, false, false, true, true]
        );
        assert!(
            page.contains("<code>old</code> → <code>new</code>")
                && page.contains("data-n=\"10\">+later")
                && !page.contains("<img")
        );
        assert!(page.contains("Open this file alone") && !page.contains("+40000\n"));
    }
    assert!(server.page(&format!("{flight}/review?file=huge")).contains("+40000\n"));
    assert!(server.page(&format!("{flight}/review")).contains("<strong>My &lt;own&gt;"));
    for path in ["/review", "?node=a"] {
        let page = server.page(&format!("{flight}{path}"));
        let (first, second) = page.split_once("Landing 2").unwrap();
        assert!(
            first.contains("yarn.lock") && !first.contains("+later") && second.contains("+later"),
            "{path}"
        );
    }
    assert!(server.page(&flight).contains("Done <small>1 node"));
}

#[test]
fn before_a_drop_it_says_what_else_would_go_and_a_running_leg_shows_its_diff_and_takes_a_note() {
    let dag = graph(
        &[mutating("a", "echo a > f"), mutating("b", "echo b > f"), agent_leg("c"), agent_leg("d")],
        &[("a", "b"), ("b", "c"), ("c", "d")],
    );
    let script = format!(
        "if test -e draft; then echo heard >> draft; else echo 'so far' > draft; {}; fi",
        held("never")
    );
    let sandbox = Sandbox::scripted(&with(dag, json!({"check": "true"})), &script);
    let driver = sandbox.start("flight run dag.json --path p --worker worker");
    sandbox.until_node_is("c", "running");
    let (server, flight) = (Server::start(&sandbox), flight_page(&sandbox));
    assert!(
        server.page(&format!("{flight}/fallout/a")).contains("built on its lines: </strong>b.")
    );
    assert!(server.page(&format!("{flight}/fallout/c")).contains("go too: </strong>d<"));
    eventually("its diff is shown", || {
        server.page(&format!("{flight}/review")).contains("+so far")
    });
    let page = server.page(&format!("{flight}?node=c"));
    assert!(page.contains("+so far") && page.contains("Tell it something"), "{page}");
    let (_, panel) = page.split_once("id=\"node-actions\"").unwrap();
    let form = format!(
        "node=c&seen={}&note=Go+on",
        super::after(panel, "name=\"seen\" value=\"").replace(' ', "+")
    );
    assert_eq!(server.ask("POST", &format!("{flight}/revise"), &form).0, 303);
    assert_eq!(crate::flight::process::exit_code(driver), Some(0));
    assert_eq!(sandbox.packet("worker-c.1")["note"], "Go on");
}
