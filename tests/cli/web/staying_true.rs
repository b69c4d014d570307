//! An open page catches up or says why it cannot, and loses nothing of its reader's.

use serde_json::json;

use super::chromium::Browser;
use super::{Server, flight_page, parked};
use crate::flight::process::crash;
use crate::flight::{held, leg};
use crate::sandbox::{Sandbox, eventually};

#[test]
fn a_typed_answer_outlasts_a_reload_a_detour_and_a_restart_and_abandoning_asks_first() {
    let sandbox = parked("<p>evidence");
    let Some(browser) = Browser::start(&sandbox) else { return };
    let server = Server::start(&sandbox);
    browser.go(&server.url_of(&format!("{}/gates/g", flight_page(&sandbox))));
    ["predicted", "observed", "gap"]
        .iter()
        .for_each(|it| browser.type_into(&format!("[name={it}]"), it));
    browser.click("[name=pick][value=off]");
    let is_drafted = "document.querySelector('[name=gap]')?.value == 'gap' && document.querySelector('[value=off]:checked:enabled')";
    browser.post("/refresh", json!({}));
    browser.until(is_drafted);
    browser.choose("main", "← p");
    browser.until_shows("#holds", "Decide");
    browser.post("/back", json!({}));
    browser.until(is_drafted);

    browser.type_into("[name=pick][value=off]", "\u{E007}");
    browser.post("/alert/dismiss", json!({}));
    browser.click("[name=pick][value=on]");
    let _server = server.restart(&sandbox, "", || {
        browser.until_shows("#offline", "not answering");
        browser.click("button[value=resume]");
        browser.until_shows("#answer .outcome", "What you typed is kept");
    });
    browser.until("document.getElementById('offline').hidden");
    assert_eq!(sandbox.status()["nodes"]["g"], "parked");
    browser.double_click("button[value=resume]");
    browser.until_shows("#summary", "COMPLETE");
    browser.until_shows("#landed", "picked on");
    assert_eq!(browser.eval("Object.keys(localStorage)"), json!(["token"]));
}

#[test]
fn a_flying_page_follows_its_log_keeps_selection_focus_and_typing_and_sees_its_driver_die() {
    let sandbox = Sandbox::new();
    let script = format!("seq 100; {}; echo more; {}", held("more"), held("end"));
    sandbox.plan(&[leg("talker", &script), leg("quick", &held("quick")), leg("quiet", "")], &[]);
    let Some(browser) = Browser::start(&sandbox) else { return };
    let (server, driver) = (Server::start(&sandbox), sandbox.start("flight run dag.json --path p"));
    sandbox.until_node_is("talker", "running");
    browser.go(&server.url_of(&format!("{}?node=talker", flight_page(&sandbox))));
    browser.until_shows("#steps", "100");
    browser.until(
        "steps.scrollTop > 0 && steps.scrollHeight - steps.scrollTop - steps.clientHeight < 2",
    );

    browser.type_into("#find", "QUI");
    browser.eval("steps.focus(), getSelection().selectAllChildren(steps.children[97])");
    ["more", "quick"].iter().for_each(|name| sandbox.release(name));
    browser.until_shows("#steps", "more");
    browser.until_shows("[data-node=quick]", "done");
    let kept = "[String(getSelection()).trim(), document.activeElement.id, document.getElementById('find').value]";
    assert_eq!(browser.eval(kept), json!(["98", "steps", "QUI"]));
    browser.type_into("#find", "\u{E007}");
    browser.until_shows("#found", "2 nodes found");

    crash(driver);
    browser.until_shows("#summary", "No driver");
    assert!(server.page("/flights").contains("No driver"));
    sandbox.release("end");
    browser.choose("#steering", "Resume");
    browser.until_shows("#summary", "COMPLETE");
}

#[test]
fn a_double_click_dismisses_one_item_which_comes_back_and_a_refusal_keeps_the_note() {
    let sandbox = Sandbox::with_every_need("no key");
    let Some(browser) = Browser::start(&sandbox) else { return };
    let (server, listed) = (Server::start(&sandbox), sandbox.inbox());
    let card = |at: usize| format!("#item-{}", listed[at]["id"].as_str().unwrap());
    browser.go(&server.url);
    browser.double_click(&format!("{} [action*=dismiss] button", card(2)));
    browser.until_shows("#toast", "Dismissed");
    assert_eq!(sandbox.inbox().len(), listed.len() - 1);
    eventually("it is back", || {
        browser.eval("document.querySelector('#toast button')?.click()");
        sandbox.inbox().len() == listed.len()
    });
    browser.until_shows("#items", "failed episode");

    let secret = format!("ghp_{}", "a1B2".repeat(9));
    browser.choose(&card(1), "Retry…");
    browser.type_into(&format!("{} textarea", card(1)), &secret);
    eventually("it is refused", || {
        browser.choose(&card(1), "Retry");
        browser.eval(&format!(
            "document.querySelector('{} [role=alert]')?.textContent.includes('credential')",
            card(1)
        )) == true
    });
    assert_eq!(
        browser.eval(&format!("document.querySelector('{} textarea').value", card(1))),
        secret
    );
}
