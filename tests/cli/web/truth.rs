//! What a page says is so: of an action, of a flight that has stopped, and of the past.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::chromium::Browser;
use super::{Server, after, episode_page, flight_page, parked};
use crate::flight::process::exit_code;
use crate::flight::scripted::{ASKS, one_leg};
use crate::flight::{gate, held, leg, mutating, with};
use crate::sandbox::{Sandbox, eventually};

#[test]
fn an_answer_typed_while_another_is_sent_is_kept_and_a_silent_server_is_named() {
    let sandbox = Sandbox::scripted(&one_leg(json!({})), &format!("touch f; [ $N = 2 ] || {ASKS}"));
    let Some(browser) = Browser::start(&sandbox) else { return };
    sandbox.fly_scripted("", 11);
    let server = Server::start(&sandbox);
    browser.emulate(390, "light");
    browser.go(&server.url);
    browser.type_into("textarea", "  ");
    browser.choose("#items", "Answer");
    browser.until_shows("[data-for=note]", "is blank");
    browser.type_into("textarea", &format!("ghp_{}", "a1B2".repeat(9)));
    browser.choose("#items", "Answer");
    browser.until_shows("[data-for=note]", "remove the credential");
    browser.eval("refresh()");
    assert_eq!(
        browser.eval(
            "document.querySelector('[data-for=note]').textContent.match(/credential|--/g).pop()"
        ),
        "credential"
    );

    browser.type_into("textarea", "my port");
    sandbox.run("flight retry p a --note 'Their port'").ok();
    browser.until_shows(".unsent", "my port");
    browser.until_shows(".unsent", "Their port");

    let process = Pid::from_raw(server.process.id() as i32).unwrap();
    kill_process(process, Signal::STOP).unwrap();
    browser.until_shows("#offline", "not answering");
    kill_process(process, Signal::CONT).unwrap();
    browser.until("offline.hidden");
}

#[test]
fn a_secret_that_is_redacted_leaves_a_page_that_is_open() {
    let sandbox = Sandbox::with_every_need("no key");
    let Some(browser) = Browser::start(&sandbox) else { return };
    let server = Server::start(&sandbox);
    browser.go(&server.url_of("/missions/miadiRun-2701020900-x.v1"));
    browser.until_shows("main", "Mend the links");
    sandbox.run_with_input("redact --apply", "Mend the links").ok();
    browser.until("!document.documentElement.outerHTML.includes('Mend the links')");
}

#[test]
fn a_flight_that_is_pausing_says_so_and_resumes_and_a_retry_says_that_it_waits() {
    let sandbox = Sandbox::new();
    let once = "test -e failed || { touch failed; echo first; seq 3000; exit 3; }";
    sandbox.plan(&[leg("bad", once), leg("slow", &held("slow"))], &[]);
    let driver = sandbox.start("flight run dag.json --path p");
    sandbox.until_node_is("bad", "failed");
    let (server, flight) = (Server::start(&sandbox), flight_page(&sandbox));
    assert!(server.page(&flight).contains("&amp;status=failed"));
    assert!(server.ask("GET", &format!("{flight}?status=failed"), "").1.contains("&node=bad"));
    let bad = format!("{flight}?node=bad");
    assert!(server.page(&bad).contains("/output/bad/1?"));
    let output = server.page(&format!("{flight}/output/bad/1"));
    assert!(
        output.contains("text/plain") && output.contains("first\n1\n") && output.contains("3000")
    );

    let send = |page: &str, verb| {
        let path = format!("{flight}/{verb}");
        server.ask("POST", &path, &server.hidden(page, &path)).1
    };
    send(&flight, "pause");
    assert!(server.page(&flight).contains("Pausing</span>"));
    assert!(send(&bad, "retry").contains("did=held"));
    assert!(send(&flight, "resume").contains("did=started"));
    sandbox.until_node_is("bad", "done");
    sandbox.release("slow");
    assert_eq!(exit_code(driver), Some(0));
}

#[test]
fn nothing_waits_in_an_abandoned_flight() {
    let sandbox = parked("<p>evidence");
    sandbox.run("flight abandon p").ok();
    let (server, flight) = (Server::start(&sandbox), flight_page(&sandbox));
    let page = server.page(&format!("{flight}?node=b"));
    let (page, _) = page.split_once("id=\"files\"").unwrap();
    assert!(
        page.contains("Nothing waits")
            && page.contains("ended first")
            && page.contains("1 not flown"),
        "{page}"
    );
    assert!(!page.contains("Needs you") && !page.contains("method=\"post\""), "{page}");
    assert!(!server.page(&format!("{flight}/gates/g")).contains("<form"));
}

#[test]
fn the_past_is_shown_as_it_was() {
    let sandbox = Sandbox::with_repository();
    let overridden = with(mutating("b", "echo after > b; exit 1"), json!({"check": "true"}));
    let asking = gate("g", &[("on", "b"), ("off", "ABANDON")]);
    sandbox.plan(&[mutating("a", "echo before > a"), asking, overridden], &[("a", "g")]);
    sandbox.run("flight run dag.json --path p").exits(10);
    sandbox.sh("contrail flight answer p g --pick on --predicted p --observed o --gap g; contrail flight resume p || contrail flight accept p b").ok();
    let (server, flight) = (Server::start(&sandbox), flight_page(&sandbox));
    let page = server.page(&format!("{flight}/gates/g"));
    assert!(page.contains("+before") && !page.contains("+after"), "{page}");
    assert!(server.page(&flight).contains("despite this: its command exited 1"));
    sandbox.sh("git merge -q flight/p && contrail flight clean p --apply").ok();
    assert!(
        server
            .page(&format!("{flight}?node=a"))
            .contains("It is removed when a flight is cleaned up")
    );

    let sandbox = parked("<p>then");
    sandbox.run("flight answer p g --pick on --predicted p --observed o --gap g").ok();
    sandbox.write(".ai/flight/p/artifacts/g.html", "<p>now");
    let server = Server::start(&sandbox);
    let page = server.page(&format!("{}/gates/g", flight_page(&sandbox)));
    assert!(server.page(after(&page, "title=\"The gate's artifact\" src=\"")).ends_with("<p>then"));
}

#[test]
fn a_paused_episode_says_why_and_can_be_closed() {
    let sandbox = Sandbox::new();
    sandbox.write("agent/file", "");
    sandbox.put_on_path("crew", "echo 'Out of quota'; exit 75");
    sandbox.run("episode run --dir agent --worker crew").exits(12);
    let server = Server::start(&sandbox);
    let episode = episode_page(&server);
    ["/", &episode].iter().for_each(|path| {
        assert!(server.page(path).contains("the planner cannot work for now"), "{path}")
    });
    let path = format!("{}/give-up", episode.rsplit_once('/').unwrap().0);
    let form = server.hidden(&episode, &path) + "&reason=See+__init__.py";
    assert_eq!(server.ask("POST", &path, &form).0, 303);
    sandbox.sh("sed -i.old 's/[\\]_/_/g' $(grep -rl init agent --include '*.md'); find agent -name '*.old' -delete").ok();
    let page = server.page(&episode);
    assert!(
        page.contains("failed")
            && page.split_once("The whole file").unwrap().0.contains("See __init__.py"),
        "{page}"
    );
}

#[test]
fn like_entries_are_closed_one_by_one_and_a_watched_file_keeps_only_its_last_wording() {
    let sandbox = Sandbox::new();
    sandbox.run("inflight add first").ok();
    let (server, file) = (Server::start(&sandbox), sandbox.run("inflight path").ok().stdout);
    let buffer = std::fs::read_to_string(file.trim()).unwrap();
    for wording in ["One wording", "Quite another"] {
        let entries =
            "**2026-01-05 Fix login.** A\n\n**2026-01-05 Fix login.** A\nIn the app\n\n**20";
        std::fs::write(file.trim(), buffer.replacen("**20", entries, 1).replace("first.", wording))
            .unwrap();
        assert!(server.page("/tracker").contains(wording) && !server.page("/").is_empty());
    }
    let page = server.page("/tracker?find=app");
    let path =
        format!("/tracker/{}/done", after(&page, "action=\"/tracker/").split('/').next().unwrap());
    assert_eq!(server.ask("POST", &path, &server.hidden("/tracker?find=app", &path)).0, 303);
    let [done, active] = ["done", "active"].map(|it| server.page(&format!("/tracker?state={it}")));
    assert!(
        done.contains("In the app")
            && active.contains("Fix login")
            && !active.contains("In the app")
    );
    assert!(active.contains("Quite another") && !active.contains("One wording"), "{active}");
}

#[test]
fn a_notice_links_to_the_best_page_that_is_served_when_it_is_sent() {
    let sandbox = Sandbox::new();
    sandbox.plan(&[leg("a", &format!("{}; exit 3", held("a")))], &[]);
    let driver = sandbox.start_with_notices("flight run dag.json --path p");
    eventually("it has begun", || sandbox.run("flight status p").stdout.contains("FLYING"));
    let _servers = ["--public-url https://desk.example", ""]
        .map(|flags| Server::start_with(&sandbox, &format!("--port 0 {flags}")));
    sandbox.release("a");
    assert_eq!(exit_code(driver), Some(11));
    assert!(sandbox.read("../notices").contains("https://desk.example/flights/"));
}
