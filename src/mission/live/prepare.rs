//! `prepare`: pins a version and plans its seat. It starts nothing.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Done, LOCK_WAIT, Missions, Setback, tide, tmux};
use crate::base::error::IoContext;
use crate::base::text;
use crate::journal::{Machine, OpenStream, Stamp};
use crate::mission::Mission;
use crate::mission::event::{Dossier, MissionEvent};
use crate::mission::names::{self, Domain, MissionId};
use crate::mission::record::{
    Episode, Launcher, LauncherKind, Pin, Record, Relation, SCHEMA, Stage,
};
use crate::system::files::{self, Access};
use crate::{Error, Timestamp};

pub struct Order {
    pub prompt: String,
    pub version: u32,
    pub domain: Option<Domain>,
    pub trace: String,
    pub episode: String,
    /// Whether the episode is one of this journal's.
    pub is_local: bool,
    pub launcher: Launcher,
    pub dry_run: bool,
}

impl Missions<'_> {
    pub fn prepare(&self, order: Order) -> Result<Done<Record>, Setback> {
        names::check_prompt_name(&order.prompt)?;
        tide::check_values(&order.episode, &order.launcher)?;
        let Launcher { seat, seat_command, session, .. } = &order.launcher;
        let mut typed = [&order.episode, seat].into_iter().chain(seat_command).chain(session);
        typed.try_for_each(|text| self.screen(text))?;
        let id = names::mission_id(&order.prompt, order.version);
        let turn = self.lock(&id, LOCK_WAIT)?;
        if self.find_or_adopt(&id)?.is_some() {
            return Err(Error::refused(format!(
                "mission {id} is already prepared, and a version prepares once"
            ))
            .hint(format!(
                "`contrail mission show {id}` prints it; a revised prompt is a new version"
            ))
            .into());
        }
        let mut record = self.pin(id, &order)?;
        let brief = record.brief(&self.services.program);
        let mut warnings = Vec::from_iter(self.plan(&mut record, &brief, order.dry_run)?);

        let mut mission = OpenStream::<Mission>::fresh(self.store(), &record.id);
        if order.dry_run {
            let mut relations = record.episode.relations.clone();
            let unheld = relations.iter_mut().filter(|relation| !relation.held);
            warnings.extend(unheld.filter_map(|relation| self.knock(&record, relation, true)));
            record.episode.relations = relations;
            record.rest.insert("dry_run".into(), true.into());
        }
        let prepared = MissionEvent::MissionPrepared(
            Dossier { home: self.services.home.clone(), record, brief }.into(),
        );
        if order.dry_run {
            let (format, actor) = (Mission::format_of(&prepared), &self.journal.actor);
            let stamp = Stamp::unrecorded(format, mission.stream(), 1, Timestamp::now(), actor);
            let would_be = Mission::begin(prepared, &stamp).expect("preparing begins a mission");
            return Ok(Done { value: would_be.record, shortfalls: Vec::new(), warnings });
        }
        self.record(&mut mission, &self.driver(), prepared)?;
        drop(turn);
        let shortfalls = self.hold(&mut mission)?;
        let mut done = self.deliver(&mut mission)?;
        done.shortfalls.extend(shortfalls);
        Ok(Done { warnings, ..done })
    }

    fn pin(&self, id: MissionId, order: &Order) -> crate::Result<Record> {
        let (name, version) = (order.prompt.clone(), order.version);
        let (domain, known) = self.prompt_versions(&name, order.domain)?;
        let provider = self.provider(domain);
        let pinned = self.text(domain, provider, &name, version)?.ok_or_else(|| {
            Error::not_found(format!("{name} has no version {version}"))
                .hint(format!("its versions are {}", text::list(known.versions)))
        })?;
        let (trace, reference) = (
            self.rooted_trace(&order.trace, None, Some(domain))?,
            domain.prompt_reference(&name, version),
        );
        let mut relations = vec![
            Relation::pending(&reference, "is-prompted-by"),
            Relation::pending(&trace.reference, "is-traced-in"),
        ];
        relations.iter_mut().filter(|_| order.is_local).for_each(|relation| relation.answer(201));
        let (sha256, brief) =
            (names::sha256(&pinned.text), self.services.home.join(id.as_str()).join("brief.md"));
        Ok(Record {
            schema: SCHEMA.into(),
            state: Stage::Prepared,
            prepared_at: Timestamp::now(),
            prepared_by: Some(self.journal.actor.name().into()),
            prompt: Pin {
                domain,
                name,
                version,
                reference,
                sha256,
                labels_at_prepare: pinned.labels,
                brief,
                provider,
            },
            episode: Episode { r#ref: order.episode.clone(), relations, local: order.is_local },
            launcher: order.launcher.clone(),
            launch: None,
            observations: Vec::new(),
            rest: BTreeMap::new(),
            id,
            trace,
        })
    }

    /// Fills in what the launcher would do, and says so if that would not deliver the brief.
    fn plan(
        &self,
        record: &mut Record,
        brief: &str,
        dry_run: bool,
    ) -> Result<Option<String>, Setback> {
        if record.launcher.kind == LauncherKind::Tmux {
            return Ok(tmux::plan(record).map(|()| None)?);
        }
        // tide plans only for a brief that exists, and a plan that fails must leave none behind.
        let scratch = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
        let file =
            if dry_run { scratch.path().join("brief.md") } else { record.prompt.brief.clone() };
        let folder = file.parent().unwrap_or(Path::new("."));
        files::create_dir(folder, Access::Shared)?;
        files::replace(&file, brief.as_bytes(), Access::ReadOnly)?;
        let plan = self
            .tide_plan(record, &file)
            .inspect_err(|_| _ = (std::fs::remove_file(&file), std::fs::remove_dir(folder)))?;
        let refusal = plan.refusal().map(|error| error.to_string());
        let Launcher { session, plan_state, delivers_brief, refused, .. } = &mut record.launcher;
        (*session, *plan_state, *delivers_brief, *refused) =
            (Some(plan.session), Some(plan.state), refusal.is_none(), plan.refused);
        Ok(refusal)
    }
}
