use serde_json::json;

use super::chromium::Browser;
use super::{Server, flight_page, parked};
use crate::sandbox::Sandbox;

#[test]
fn a_person_answers_the_demo_sees_it_land_and_drags_the_slider_back() {
    let sandbox = Sandbox::new();
    let Some(browser) = Browser::start(&sandbox) else { return };
    let server = Server::start(&sandbox);
    browser.go(&server.url);
    browser.until_shows("main", "Nothing needs you");
    sandbox.run("demo .").ok();
    browser.until_shows("#inbox", "gate to decide");
    browser.click("#inbox a.primary");

    browser.until_shows("h1", "format");
    let is_locked = || browser.eval("document.querySelector('[name=pick]').matches(':disabled')");
    for statement in ["predicted", "observed", "gap"] {
        assert_eq!(is_locked(), true);
        browser.type_into(&format!("[name={statement}]"), "A table is easier to scan");
    }
    browser.click("[name=pick][value=table]");
    browser.click("button[value=resume]");
    browser.until_shows("#summary", "9 done");
    browser.until_shows("main", "A 404 is no longer an error");
    browser.until_shows("main", "+expected='/a 3 1'");
    sandbox.run("flight accept thin server-errors").ok();
    browser.until_shows("#summary", "COMPLETE");
    let shown = &sandbox.events("--type gate_answered")[0]["data"]["shown"];
    assert_eq!(shown["artifact"], sandbox.events("--type gate_parked")[0]["data"]["artifact"]);
    sandbox.sh(&format!("git merge-base --is-ancestor {} flight/thin", shown["commit"])).ok();

    browser.click("[data-node=parse] rect");
    browser.until_shows("#node", "proved by a test");
    browser.until_shows("#changes", "parse.awk");
    browser.until_shows("#flagged", "repaired");
    browser.until_shows("#landed", "git merge flight/thin");
    assert_eq!(browser.eval("document.querySelectorAll('[data-status=pruned]').length > 0"), true);

    browser.press("#at", 0.995, 0.0);
    browser.until_shows("#moment", "Event 1 of");
    browser.until_shows("[data-node=format]", "pending");
    browser.until_shows("[id='file-state.json']", "\"version\": 1,");
    assert_eq!(browser.eval("document.querySelectorAll('[data-status=done]').length"), 0);
}

#[test]
fn a_script_in_an_artifact_runs_but_cannot_answer_the_gate() {
    let sandbox = parked(
        r#"<body><script>
        const seen = [location.href, document.referrer, document.baseURI, window.name];
        const attempt = async (name, act) => { try { seen.push(name + " gave " + await act()) } catch { seen.push(name + " failed") } };
        const gate = "/flights/" + location.pathname.split("/")[2] + "/gates/g?token=" + location.pathname.split("/")[3];
        (async () => {
          await attempt("address", () => parent.location.href);
          await attempt("form", () => parent.document.forms.length);
          await attempt("cookie", () => document.cookie);
          await attempt("fetch", () => fetch(gate, {method: "POST", mode: "no-cors", body: "pick=on&predicted=a&observed=b&gap=c"}));
          document.body.innerHTML = `<form method=post action="${gate}"><input name=pick value=on></form>`;
          document.forms[0].submit();
          document.body.append(seen.join("\n"));
        })();
        </script>"#,
    );
    let Some(browser) = Browser::start(&sandbox) else { return };
    let (server, head) = (Server::start(&sandbox), sandbox.head());
    browser.go(&server.url.replace("/?", &format!("{}/gates/g?", flight_page(&sandbox))));
    browser.post("/frame", json!({"id": browser.element("iframe")}));
    browser.until_shows("body", "address failed\nform failed\ncookie failed\nfetch failed");
    assert!(!browser.eval("document.body.textContent").as_str().unwrap().contains(&server.token));
    assert_eq!(sandbox.head(), head);
}
