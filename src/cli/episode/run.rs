use super::Here;
use super::begin::Naming;
use crate::base::limits;
use crate::base::sandbox::Sandbox;
use crate::cli::config::Config;
use crate::cli::sandbox_options::SandboxOptions;
use crate::cli::worker_options::WorkerOptions;
use crate::cli::{Context, Exit};
use crate::episode::event::{Crew, Status};
use crate::episode::handoff::Role;
use crate::episode::live::{Halt, Opening};
use crate::episode::progress::Episode;
use crate::system::input;
use crate::{Error, Result};

const TIMEOUT_SECS: u64 = 3600;
const FAILED: Exit = Exit(11);
const PAUSED: Exit = Exit(12);

/// Run one whole heartbeat: plan, then execute and evaluate up to three times, and close
///
/// It exits 0 if the episode completes, 11 if it fails, and 12 if it has to pause, as for a quota.
#[derive(clap::Args)]
pub struct Args {
    /// What to do, in words; @FILE or - reads it. Without one, the planner picks from mail and todos
    #[arg(value_name = "TASK")]
    request: Option<String>,
    /// Go on with the open episode from its last recorded phase, with the same workers
    #[arg(long, conflicts_with_all = ["title", "domain", "slug", "task", "request"])]
    resume: bool,
    #[command(flatten)]
    naming: Naming,
    /// Tell the planner of an open thread that no file holds; may be repeated
    #[arg(long = "thread", value_name = "TEXT")]
    threads: Vec<String>,
    /// How long each run of a role may take [default: 3600]
    #[arg(long, value_name = "SECS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout_secs: Option<u64>,
    /// The planner: claude, codex, or any shell command [default: --worker]
    #[arg(long, value_name = "WORKER")]
    planner: Option<String>,
    /// The executor
    #[arg(long, value_name = "WORKER")]
    executor: Option<String>,
    /// The evaluator
    #[arg(long, value_name = "WORKER")]
    evaluator: Option<String>,
    /// The planner's model [default: --model]
    #[arg(long, value_name = "MODEL")]
    planner_model: Option<String>,
    /// The executor's model
    #[arg(long, value_name = "MODEL")]
    executor_model: Option<String>,
    /// The evaluator's model
    #[arg(long, value_name = "MODEL")]
    evaluator_model: Option<String>,
    #[command(flatten)]
    worker: WorkerOptions,
    #[command(flatten)]
    sandbox: SandboxOptions,
}

impl Args {
    pub(super) fn run(self, here: &mut Here<'_>, cx: &Context<'_>) -> Result<Exit> {
        let ui = here.ui;
        let tell = |episode: &Episode, role| {
            ui.note(format_args!("{}: round {}, {role}", episode.id, episode.evaluations() + 1));
        };
        let halt = if self.resume {
            let nothing =
                || Error::refused("there is no episode to resume").hint("leave out --resume");
            match here.folder.recover()?.ok_or_else(nothing)? {
                open if open.closed.is_none() => {
                    let crew = self.crew(cx, here, open.begun.crew.as_deref())?;
                    here.folder.resume(self.naming.into(), &crew, &tell)?
                }
                closed => Halt::Closed(closed.into()),
            }
        } else {
            let crew = self.crew(cx, here, None)?;
            let read = |task| input::read_argument(task, limits::NOTE_BYTES);
            let request = self.request.as_deref().map(read).transpose()?;
            here.folder.run(Opening { request, ..self.naming.into() }, crew, &tell)?
        };
        match halt {
            Halt::Closed(episode) => {
                here.stands(
                    &episode,
                    format_args!("{}\n{}\n{}", episode.id, episode.outcome(), episode.path),
                )?;
                Ok(if episode.closed.is_some_and(|it| it.status == Status::Completed) {
                    Exit::DONE
                } else {
                    FAILED
                })
            }
            Halt::Paused(reason) => {
                ui.note(format_args!("paused: {reason}\nnext: contrail episode run --resume"));
                Ok(PAUSED)
            }
        }
    }

    /// Flags beat the crew that the episode began with, which beats `contrail.toml`.
    fn crew(&self, cx: &Context<'_>, here: &Here<'_>, present: Option<&Crew>) -> Result<Crew> {
        let config = Config::load(&cx.journal, &here.folder.path)?;
        let worker =
            |role: Role, name: &Option<String>, model: &Option<String>, table: &WorkerOptions| {
                let own = WorkerOptions::of(name.clone(), model.clone()).resolved(&config.profiles);
                let mut options = own.or(self.worker.clone().resolved(&config.profiles));
                options.anchor(&std::env::current_dir().unwrap_or_default());
                let worker = match present {
                    Some(crew) => options.over(Some(crew.worker(role).clone())),
                    None => options.or(table.clone()).or(config.worker.clone()).over(None),
                };
                worker.ok_or_else(|| {
                    Error::input(format!("nothing is named to play the {role}")).hint(format!(
                        "give --{role} or --worker: claude, codex or any shell command"
                    ))
                })
            };
        let sandbox = match present {
            Some(crew) => self.sandbox.leeway().over(crew.sandbox.clone()),
            None => self.sandbox.leeway().or(config.leeway.clone()).over(Some(Sandbox::standard())),
        };
        Ok(Crew {
            sandbox,
            planner: worker(Role::Planner, &self.planner, &self.planner_model, &config.planner)?,
            executor: worker(
                Role::Executor,
                &self.executor,
                &self.executor_model,
                &config.executor,
            )?,
            evaluator: worker(
                Role::Evaluator,
                &self.evaluator,
                &self.evaluator_model,
                &config.evaluator,
            )?,
            timeout_secs: self
                .timeout_secs
                .or(present.map(|crew| crew.timeout_secs))
                .unwrap_or(TIMEOUT_SECS),
            threads: present
                .iter()
                .flat_map(|crew| &crew.threads)
                .chain(&self.threads)
                .cloned()
                .collect(),
        })
    }
}
