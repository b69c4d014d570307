//! Pages can be read: on a phone, in the dark, by keyboard, and when the graph is large.

use serde_json::json;

use super::chromium::Browser;
use super::{Server, episode_page, flight_page};
use crate::flight::leg;
use crate::sandbox::{Sandbox, skipped};

impl Browser {
    /// Checks the open page with axe, in the light and in the dark, and that it fits a small phone.
    pub fn is_accessible(&self, name: &str) {
        let Some(axe) = std::env::var_os("CONTRAIL_TEST_AXE") else { return skipped("axe-core") };
        let axe = std::fs::read_to_string(axe).unwrap();
        self.eval("(window.asks = [...document.querySelectorAll('.ask:not([open])')]).forEach(it => it.open = true)");
        self.post("/execute/sync", json!({"script": axe, "args": []}));
        for (width, scheme) in [(1280, "light"), (390, "dark")] {
            self.emulate(width, scheme);
            let serious = "axe.run().then(it => it.violations.filter(it => /serious|critical/.test(it.impact)).map(it => [it.id, it.nodes[0].html, it.nodes[0].failureSummary]))";
            assert_eq!(self.eval(serious), json!([]), "{name} at {width}");
        }
        self.emulate(320, "light");
        assert_eq!(self.eval("document.documentElement.scrollWidth <= innerWidth"), true, "{name}");
        let small = "[...document.querySelectorAll('button, .button, nav a')].filter(it => it.checkVisibility() && it.offsetHeight < 44).map(it => it.outerHTML)";
        assert_eq!(self.eval(small), json!([]), "{name}");
        self.eval("asks.forEach(it => it.open = false)");
    }
}

#[test]
fn every_page_fits_a_phone_and_axe_finds_nothing_serious() {
    let sandbox = Sandbox::with_every_need(&format!("<b>{}</b> 日本語", "unbroken".repeat(12)));
    let Some(browser) = Browser::start(&sandbox) else { return };
    let (server, flight) = (Server::start(&sandbox), flight_page(&sandbox));
    let episode = episode_page(&server);
    let (node, gate) = (format!("{flight}?node=bad"), format!("{flight}/gates/g"));
    for path in [
        "/",
        "/flights",
        &node,
        &gate,
        "/episodes",
        &episode,
        "/missions/miadiRun-2701020900-x.v1",
        "/tracker",
        "/log?n=5",
    ] {
        browser.go(&server.url_of(path));
        browser.is_accessible(path);
    }
}

#[test]
fn a_large_graph_has_whole_names_zooms_and_opens_a_node_where_the_keyboard_and_the_eye_are() {
    let sandbox = Sandbox::new();
    let ids = Vec::from_iter((0..150).map(|at| {
        format!("{}-{at}", ["WWWWWWWWWWWWWWWWWWWWWW", "移行する設定ファイル", "a"][at % 3])
    }));
    let edges = Vec::from_iter(
        (1..150_usize).map(|to| (ids[to.saturating_sub(38) / 2].as_str(), ids[to].as_str())),
    );
    sandbox.plan(&Vec::from_iter(ids.iter().map(|id| leg(id, ""))), &edges);
    sandbox.run("flight arm dag.json --path p").ok();
    let Some(browser) = Browser::start(&sandbox) else { return };
    let server = Server::start(&sandbox);
    browser.emulate(390, "light");
    browser.go(&server.url_of(&flight_page(&sandbox)));
    let spilt = "[...document.querySelectorAll('.node')].filter(it => {
        const [box, name] = [it.querySelector('rect'), it.querySelector('.id')];
        return name.textContent != it.dataset.node || name.getBoundingClientRect().right > box.getBoundingClientRect().right
    }).length";
    assert_eq!(browser.eval(spilt), 0);
    browser.choose("#legend", "Fit");
    browser.until("canvas.scrollWidth <= canvas.clientWidth + 1 && canvas.scrollHeight <= canvas.clientHeight + 1");

    browser.keys("/A-149\u{E007}");
    browser.until_shows("#node h2", "a-149");
    browser.until("document.activeElement == node && node.getBoundingClientRect().top >= 0 && node.getBoundingClientRect().top < 400");
    browser.keys("\u{E004}");
    browser.until("document.activeElement.id == 'close'");
    browser.keys("\u{E00C}");
    browser.until("document.activeElement.dataset.node == 'a-149'");

    // The same holds when a slower poll overtakes the fetch that closing makes.
    browser.keys("\u{E007}");
    browser.until("document.activeElement.id == 'node'");
    browser.eval(
        "((quick) => {
            document.getElementById('close').click();
            window.fetch = (url) => sleep(500).then(() => quick(url));
            refresh();
        })(fetch)",
    );
    browser.until(
        "!document.getElementById('node') && document.activeElement.dataset.node == 'a-149'",
    );
}
