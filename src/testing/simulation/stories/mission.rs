//! A person pins a prompt, launches it until that has worked, and records its return.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Story, Turn, World, of_type};
use crate::mission::live::{Creation, Missions, Order, Services};
use crate::mission::record::{Launcher, LauncherKind, Stage};
use crate::mission::trace::Kind;
use crate::{ErrorKind, Event, Result};

const PROMPT: &str = "miadiRun-2701022359-garden";

pub struct Launch {
    home: PathBuf,
    drafts: u32,
    /// How often the person has tried to record the return.
    returns_said: usize,
    /// The version that was acknowledged, and its trace.
    created: Option<(u32, String)>,
}

impl Launch {
    pub fn new(root: &Path) -> Self {
        Self { home: root.join("missions"), drafts: 0, returns_said: 0, created: None }
    }

    fn missions<'a>(&self, journal: &'a crate::Journal) -> Missions<'a> {
        let services = Services {
            home: self.home.clone(),
            program: "contrail mission".into(),
            variables: Vec::new(),
            langfuse: Default::default(),
            door: None,
            timeout: Duration::ZERO,
            lag: Duration::ZERO,
            further_lag: Duration::ZERO,
        };
        Missions { journal, services }
    }
}

impl Story for Launch {
    fn go_on(&mut self, Turn { journal, .. }: Turn<'_>) -> Result<bool> {
        let missions = self.missions(journal);
        let Some((version, trace)) = self.created.clone() else {
            self.drafts += 1;
            let (name, text) = (PROMPT.into(), format!("Draft {}", self.drafts));
            let created = missions
                .create(Creation { name, text, domain: None, trace: None, session: None })?
                .value;
            self.created = Some((created.version, created.trace.to_string()));
            return Ok(false);
        };
        let Some(mission) = missions.list()?.pop() else {
            let launcher = Launcher {
                kind: LauncherKind::Tmux,
                seat_command: Some("/bin/sh".into()),
                ..Launcher::default()
            };
            let (prompt, episode) = (PROMPT.into(), "ep.1".into());
            let order = Order {
                prompt,
                version,
                domain: None,
                trace,
                episode,
                is_local: true,
                launcher,
                dry_run: false,
            };
            return missions.prepare(order).map(|_| false).map_err(|setback| setback.error);
        };
        let launch =
            || missions.launch(&mission.id, "tester", None).map(drop).map_err(|it| it.error);
        match mission.state {
            Stage::Prepared => launch()?,
            Stage::Launched => {
                let again = launch().expect_err("rules: a mission was launched again");
                (again.kind() == ErrorKind::Refused).then_some(()).ok_or(again)?;
                self.returns_said += 1;
                missions.observe(&mission.id, Kind::Return, "It grew".into(), None)?;
            }
            Stage::Returned => {
                return missions.sync(Some(&mission.id)).and(missions.owed()).map(|owed| owed == 0);
            }
        }
        Ok(false)
    }

    fn files(&self) -> Option<(&'static str, PathBuf)> {
        let (version, _) = self.created.as_ref()?;
        Some(("mission", self.home.join(format!("{PROMPT}.v{version}"))))
    }

    fn check(&self, events: &[Event], world: &World) {
        assert_eq!(world.host().programs.seats_opened, 1, "the mission is launched, with no seat");
        // A person whose `observe` failed in its commit says it again, and both may have landed.
        let returns = of_type(events, "observed").count();
        assert!((1..=self.returns_said).contains(&returns), "once only: {returns} returns");
        for (kind, times) in [("preparation", 1), ("execution", 1), ("return", returns)] {
            let spans = of_type(events, "span_added")
                .filter(|it| it.data().contains(&format!("\"{kind}\"")));
            assert_eq!(spans.count(), times, "once only: the trace's {kind}");
        }
    }
}
