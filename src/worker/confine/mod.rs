//! Puts a command in the sandbox. Legs, drafts and episodes' roles all come through here.

pub(super) mod homes;
mod packages;

use std::path::{Path, PathBuf};

use self::homes::Loan;
use super::{Launch, Worker};
use crate::base::error::require;
use crate::base::json::to_json;
use crate::base::sandbox::{Denial, Environment, Machine, Rights, Role, Sandbox};
use crate::system::confine::warden::{Order, Service, WARDEN};
use crate::system::confine::{Backend, Confinement, this_machine};
use crate::system::files::{self, Access};
use crate::system::process;
use crate::{Error, Result, git};

/// The warden prints the exit code, and stays for as long as the command's service does.
const WITH_SERVICE: &str = r#"code=$("$@" &); exit "${code:-1}""#;
/// Descriptor 7 is the step's status file, through which a command could forge its exit code.
const INSIDE: &str = r#"exec 7>&-; contrail_work=$1; shift; eval "$contrail_work""#;

/// One command's place in the sandbox.
#[derive(Clone)]
pub struct Cell {
    pub sandbox: Sandbox,
    pub role: Role,
    pub agent: Option<Worker>,
    /// The journal's folder, and the person's checkout.
    pub home: PathBuf,
    pub workspace: PathBuf,
    /// A folder for the sandbox's own files, which the caller removes. The command's `TMPDIR` is in it.
    pub scratch: PathBuf,
    /// What is the command's own, such as its folder and its report.
    pub writable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// git's settings in the workspace, whose credentials are hidden too.
    pub git: git::Settings,
    pub is_offline: bool,
    /// What the command starts may live until this file is removed.
    pub service_lease: Option<PathBuf>,
}

impl Sandbox {
    /// The back end that enforces it here. Refuses one that would leave the journal in `home` open.
    pub fn check_here(&self, home: &Path) -> Result<Backend> {
        if let Some(path) = self.allow_write.iter().find(|path| !path.exists()) {
            return Err(Error::input(format!(
                "{} is to be writable, and does not exist",
                path.display()
            ))
            .hint("create it, or take it out of --allow-write"));
        }
        self.allow_write.iter().try_for_each(|path| check_apart(path, home))?;
        Backend::here()
    }
}

/// Refuses a `writable` place through which a command could change the journal in `home`.
pub fn check_apart(writable: &Path, home: &Path) -> Result<()> {
    let (place, home) = (files::resolve(writable)?, files::resolve(home)?);
    require!(
        !home.starts_with(&place) && !place.starts_with(&home),
        "writing to {} would let an agent change the journal's folder, {}", writable.display(), home.display();
        "use a narrower folder, or move the journal with CONTRAIL_HOME"
    );
    Ok(())
}

impl Cell {
    pub fn new(
        sandbox: &Sandbox,
        role: Role,
        home: &Path,
        workspace: &Path,
        scratch: PathBuf,
    ) -> Self {
        Self {
            sandbox: sandbox.clone(),
            role,
            agent: None,
            home: home.into(),
            workspace: workspace.into(),
            scratch,
            writable: Vec::new(),
            hidden: Vec::new(),
            git: git::Settings::default(),
            is_offline: false,
            service_lease: None,
        }
    }

    /// `launch`, under a warden that confines it.
    pub fn enclose(&self, mut launch: Launch) -> Result<Launch> {
        let (backend, machine) = (Backend::here()?, this_machine());
        let (mut rights, environment) = self.terms(&machine);
        let keeps_own = !backend.nests()
            && self.agent.as_ref().is_some_and(|it| it.agent().has_own_sandbox(backend));
        let mut loan = Loan::default();
        if let Some(agent) = self.agent.as_ref().filter(|_| !keeps_own) {
            for home in agent.agent().homes(&machine) {
                home.lend(&machine, &self.shelf(), &mut loan)?;
            }
            for folder in agent.agent().state_folders(&machine) {
                files::create_dir(&folder, Access::Private)?;
                loan.writable.push(folder);
            }
        }
        self.make_caches(&machine, &launch.script);
        let [temporary, own_tmp] = ["t", "tmp"].map(|name| self.scratch.join(name));
        [&temporary, &own_tmp]
            .into_iter()
            .try_for_each(|it| files::create_dir(it, Access::Private))?;
        (rights.own_tmp, rights.is_offline) =
            (Some(own_tmp), self.is_offline && backend.has_private_network());
        rights.writable.extend(loan.writable);

        launch.withheld = environment.withheld;
        launch.env.extend(environment.set.into_iter().map(|(name, value)| (name, value.into())));
        // Claude Code goes by a variable of its own.
        launch
            .env
            .extend(["TMPDIR", "CLAUDE_CODE_TMPDIR"].map(|name| (name, temporary.clone().into())));
        launch.env.extend(loan.variables);
        self.tune_package_managers(&machine, &mut launch, &mut rights)?;
        if self.sandbox.guards_secrets {
            let places = [launch.folder.as_path(), &self.workspace];
            launch.env.extend(self.git.confine(places, self.role, &self.scratch, &mut rights)?);
        }
        let program = process::this_program()?;
        rights.kept_in_tmp = self.named_in_tmp(&machine, &launch, &program);

        let owner = launch.is_tethered.then(|| std::process::id().cast_signed());
        let order = Order {
            confinement: (!keeps_own).then_some(Confinement { backend, rights }),
            service: self.service_lease.clone().map(|lease| Service { lease, owner }),
            logins: loan.logins,
        };
        let order = serde_json::to_string(&order).map_err(|cause| {
            Error::input(format!("cannot confine it: {cause}")).hint("rename that folder")
        })?;
        let inside = [WARDEN, &order, super::step::SHELL, "-c", INSIDE, "sh", &launch.script]
            .map(Into::into);
        let words = [program.into()].into_iter().chain(inside).chain(launch.words).collect();
        let script = if self.service_lease.is_some() { WITH_SERVICE } else { r#"exec "$@""# };
        Ok(Launch { script: script.into(), words, ..launch })
    }

    /// What the sandbox has refused a command that ran in `folder`, by its `output`.
    pub fn denials_in(&self, output: &str, folder: &Path) -> Vec<Denial> {
        let machine = this_machine();
        let (rights, environment) = self.terms(&machine);
        let mut denials = Denial::all_in(output, folder, (&rights, &environment), &machine);
        // No flag opens the journal's folder.
        denials.retain(|it| !matches!(it, Denial::Write(path) | Denial::Read(path) if check_apart(path, &self.home).is_err()));
        denials
    }

    fn terms(&self, machine: &Machine) -> (Rights, Environment) {
        let mut rights = Rights { is_offline: self.is_offline, ..self.sandbox.rights(machine) };
        rights.writable.extend(self.writable.iter().cloned().chain([self.scratch.join("t")]));
        // The person's git would run what is planted there.
        let gits =
            self.sandbox.allow_write.iter().chain([&self.workspace]).map(|it| it.join(".git"));
        rights.read_only.extend(gits.flat_map(|git| ["hooks", "config"].map(|it| git.join(it))));
        let is_inside = |it: &PathBuf| rights.writable.iter().any(|place| it.starts_with(place));
        rights.read_only.retain(|it| {
            is_inside(it) && !self.sandbox.allow_write.iter().any(|allowed| allowed.starts_with(it))
        });
        if self.sandbox.guards_secrets {
            let logins = homes::ALL.iter().flat_map(|home| home.login_files(machine));
            rights.hidden.extend(logins.chain([self.shelf()]).chain(self.hidden.iter().cloned()));
        }
        let keys = match (&self.agent, self.role) {
            (Some(agent), _) => agent.agent().keys(machine),
            (None, Role::Setup) => self.registry_keys(machine),
            (None, _) => Vec::new(),
        };
        (rights, self.sandbox.environment(machine, self.role, &keys))
    }

    fn shelf(&self) -> PathBuf {
        self.home.join("agents")
    }

    /// The entries of the system's `/tmp` that the command or its variables name.
    fn named_in_tmp(&self, machine: &Machine, launch: &Launch, program: &Path) -> Vec<PathBuf> {
        let values = machine
            .variables
            .iter()
            .filter(|(name, _)| !launch.withheld.contains(name) && !name.ends_with("PWD"));
        let paths =
            [program, &self.home, &self.workspace, &launch.folder].map(Path::to_string_lossy);
        // A linked worktree's objects are elsewhere.
        let git_file = std::fs::read_to_string(self.workspace.join(".git")).unwrap_or_default();
        let said =
            to_json(&(Vec::from_iter(values), paths, &launch.script, &launch.input, git_file));
        let said = String::from_iter(
            [said].into_iter().chain(launch.words.iter().map(|it| format!(" {}", it.display()))),
        );
        let names = if said.contains("/tmp/") {
            files::names_in("/tmp".as_ref()).unwrap_or_default()
        } else {
            Vec::new()
        };
        let named =
            names.into_iter().map(|name| format!("/tmp/{name}")).filter(|path| said.contains(path));
        named.map(PathBuf::from).collect()
    }
}
