//! git in the sandbox: the settings that a confined command's git gets, and contrail's own commands on a leg's folder.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::checkout::write;
use super::settings::{Scope, Settings, quoted};
use super::{Checkout, Repository};
use crate::Result;
use crate::base::error::require;
use crate::base::sandbox::{Rights, Role};
use crate::system::confine::{Backend, Confinement};
use crate::system::files::{self, Access};

/// A project's tests may well push between repositories of their own, so only the network is shut to all.
const NO_PUSH_ABROAD: &str = "[url \"a-leg-may-not-push://\"]\npushInsteadOf = http://\npushInsteadOf = https://\n\
    pushInsteadOf = ssh://\npushInsteadOf = git://\npushInsteadOf = git@\n";
/// git has no switch for pushing, but gives up at a value that it does not know, and prints that.
/// Git LFS can still read the user's store, through the alternates.
const IN_PROJECT: &str = "[push]\nrecurseSubmodules = a leg may not push: contrail lands its work\n[lfs]\nstorage = lfs\n";

/// The variable in which git hands on what `-c` has set.
const PARAMETERS: &str = "GIT_CONFIG_PARAMETERS";

/// What contrail's own git is held to in a folder.
pub(super) struct Guard {
    pub confinement: Confinement,
    pub withheld: Vec<String>,
}

impl Settings {
    /// Keeps a command's git from pushing, and hides its credentials from all but `setup`.
    ///
    /// The command runs in `folder`, for the person's `workspace`. This writes files into `scratch`,
    /// and gives the variables that make git read them.
    pub fn confine(
        &self,
        [folder, workspace]: [&Path; 2],
        role: Role,
        scratch: &Path,
        rights: &mut Rights,
    ) -> Result<Vec<(&'static str, OsString)>> {
        let guards = self.write_guards(scratch, [folder, workspace], role, rights.is_offline)?;
        let earlier = std::env::var(PARAMETERS).map(|it| it + " ").unwrap_or_default();
        let guards = guards.display().to_string().replace('\'', r"'\''");
        let mut variables =
            vec![(PARAMETERS, format!("{earlier}'include.path'='{guards}'").into())];
        if role != Role::Setup {
            for (scope, variable) in
                [(Scope::System, "GIT_CONFIG_SYSTEM"), (Scope::Global, "GIT_CONFIG_GLOBAL")]
            {
                let Some(text) = self.stand_in(scope) else { continue };
                write(&scratch.join(variable), text)?;
                variables.push((variable, scratch.join(variable).into()));
                rights.hidden.extend(self.secret_files(scope));
            }
            match super::root_of(folder) == super::root_of(workspace) {
                true => rights.replaced.extend(self.local_stand_ins(scratch)?),
                // A leg's folder has a stand-in of its own for the repository's file.
                false => rights.hidden.extend(self.secret_files(Scope::Local)),
            }
        }
        Ok(variables)
    }

    /// What git in the checkout itself reads in place of the repository's files, which it cannot do without.
    fn local_stand_ins(&self, scratch: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
        let Some((main, text)) = self.main_file(Scope::Local).zip(self.stand_in(Scope::Local))
        else {
            return Ok(Vec::new());
        };
        let [whole, empty] = ["gitconfig-local", "gitconfig-none"].map(|it| scratch.join(it));
        write(&whole, text).and_then(|()| write(&empty, ""))?;
        let included = self.secret_files(Scope::Local).into_iter().filter(|file| file != main);
        Ok(included.map(|file| (file, empty.clone())).chain([(main.into(), whole)]).collect())
    }

    /// Writes the file of settings that refuse a push. `project` are folders in the checkouts that have the person's remotes.
    fn write_guards(
        &self,
        scratch: &Path,
        project: [&Path; 2],
        role: Role,
        is_offline: bool,
    ) -> Result<PathBuf> {
        let [everywhere, in_project] =
            ["gitconfig", "gitconfig-project"].map(|it| scratch.join(it));
        let mut text = String::from(if is_offline { "" } else { NO_PUSH_ABROAD });
        if role != Role::Setup {
            text += "[credential]\nhelper =\n";
        }
        for root in project.into_iter().filter_map(super::root_of) {
            let git_dir = files::resolve(root)?.join(".git").display().to_string();
            let glob = ['\\', '*', '?', '[']
                .iter()
                .fold(git_dir, |it, c| it.replace(*c, &format!("\\{c}")));
            text += &format!(
                "[includeIf {}]\npath = gitconfig-project\n",
                quoted(&format!("gitdir:{glob}"))
            );
        }
        let credentials =
            if role == Role::Setup { self.local_credentials() } else { String::new() };
        write(&in_project, credentials + IN_PROJECT)?;
        write(&everywhere, text).map(|()| everywhere)
    }
}

impl Checkout {
    /// This folder, with contrail's git confined to it, to contrail's notes and to the user's objects.
    ///
    /// A worker can plant a filter there, or edit a script that one of the user's filters runs.
    pub fn confined(
        mut self,
        backend: Backend,
        mut rights: Rights,
        withheld: Vec<String>,
    ) -> Result<Self> {
        let layout = self.repository.layout()?;
        let [objects, lfs] = ["objects", "lfs"].map(|it| layout.common_dir.join(it));
        if layout.settings.has_section("filter.lfs") {
            files::create_dir(&lfs, Access::Shared)?;
        }
        rights.writable.extend([
            objects,
            lfs,
            self.path.clone(),
            self.note("any").with_file_name(""),
        ]);
        let guard = Guard { confinement: Confinement { backend, rights }, withheld };
        self.repository = Repository { guard: Some(Arc::new(guard)), ..self.repository };
        Ok(self)
    }

    /// Takes the links out of the folder's `.git`, since contrail reads and writes there by name.
    pub(super) fn remove_planted_links(&self) -> Result<()> {
        let git_dir = self.git_dir();
        require!(!self.path.is_symlink(), "its folder has been replaced by a link"; "retry the leg");
        let walk =
            walkdir::WalkDir::new(&git_dir).follow_root_links(false).max_depth(3).into_iter();
        let is_loose = |it: &walkdir::DirEntry| it.depth() == 2 && it.file_name().len() == 2;
        let links =
            walk.filter_entry(|it| !is_loose(it)).flatten().filter(|it| it.path_is_symlink());
        links
            .filter(|it| it.file_name() != "git-crypt")
            .for_each(|link| _ = fs::remove_file(link.path()));
        Ok(())
    }
}
