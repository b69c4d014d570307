//! A flight's private folder beside the journal: its locks, logs, checkouts and running steps.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::Pid;

use crate::base::error::IoContext;
use crate::base::text;
use crate::flight::Flight;
use crate::flight::attempt::{AttemptKey, Place, attempt_key, stream_name};
use crate::flight::explain::Liveness;
use crate::flight::graph::Ix;
use crate::system::files::{self, Access};
use crate::system::process;
use crate::worker::Step;
use crate::{Digest, Result, StreamId};

#[derive(Clone)]
pub struct FlightDir {
    folder: PathBuf,
}

/// The right to drive a flight, for as long as this is held.
pub struct DriverLock(File);

impl DriverLock {
    /// Says who holds the lock. Do this once signals can be taken, since it invites them.
    pub fn sign(&mut self) {
        let _ = write!(self.0, "{}", std::process::id());
    }
}

impl FlightDir {
    pub fn of(home: &Path, stream: &StreamId) -> Self {
        Self { folder: home.join("flights").join(stream_name(stream)) }
    }

    /// A preflight's private folder. One path of one workspace always gets the same folder.
    pub fn for_preflight(home: &Path, workspace: &Path, path: &str) -> Self {
        let place = Digest::of(workspace.as_os_str().as_encoded_bytes()).to_string();
        Self { folder: home.join(format!("preflight/{}-{}", text::slug(path), &place[..12])) }
    }

    /// The folder in which a person's sync or revert is checked, apart from all that a driver has.
    pub fn for_merges(&self) -> Self {
        Self {
            folder: self.home().join("merges").join(self.folder.file_name().unwrap_or_default()),
        }
    }

    /// The folder of the flight's follower, whose lock is the right to follow.
    pub fn for_follower(&self) -> Self {
        Self {
            folder: self.home().join("followers").join(self.folder.file_name().unwrap_or_default()),
        }
    }

    /// The journal's folder.
    pub fn home(&self) -> &Path {
        self.folder.ancestors().nth(2).unwrap_or(&self.folder)
    }

    /// Where all flights note the ports that they have.
    pub fn ports(&self) -> PathBuf {
        self.home().join("ports")
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// Holds the `TMPDIR` of an attempt's commands at `place`. Its name is short, since a socket's whole path has to be.
    pub fn temporary(&self, key: &str, place: Place) -> PathBuf {
        let name =
            Digest::of(self.checkout_name(place, key).as_os_str().as_encoded_bytes()).to_string();
        self.home().join("tmp").join(&name[..10])
    }

    pub fn log(&self, key: &str) -> PathBuf {
        self.folder.join(format!("logs/{key}.log"))
    }

    pub fn report(&self, key: &str) -> PathBuf {
        self.folder.join(format!("logs/{key}.report.json"))
    }

    /// Says where an attempt was sent, if it was.
    pub fn assignment(&self, key: &str) -> PathBuf {
        self.folder.join(format!("logs/{key}.posting.json"))
    }

    pub fn driver_log(&self) -> PathBuf {
        self.folder.join("driver.log")
    }

    /// A file that is needed only while the attempt runs.
    pub fn scratch(&self, key: &str, name: &str) -> PathBuf {
        self.folder.join(format!("steps/{key}@{name}"))
    }

    pub fn step(&self, key: &str, name: &str) -> Step {
        Step { status: self.scratch(key, name), log: self.log(key) }
    }

    pub fn step_at(&self, key: &str, place: Place, name: &str) -> Step {
        place.label().map_or(self.step(key, name), |label| Step {
            status: self.scratch(key, &format!("{label}-{name}")),
            log: self.log(&format!("{key}.{label}")),
        })
    }

    /// The steps of the attempt `key` whose shells are alive.
    pub fn running_steps(&self, key: &str) -> Vec<Step> {
        let own = self.scratch_files().filter(|(owner, _)| *owner == key);
        own.map(|(_, status)| Step { status, log: self.log(key) })
            .filter(Step::is_running)
            .collect()
    }

    /// A deferred attempt runs its worker again, so each `launch` is a step of its own.
    pub fn work_step(&self, key: &str, launch: u64) -> Step {
        self.step(key, &format!("work-{launch}"))
    }

    /// The folder in which the attempt `key` works, or is checked.
    pub fn checkout(&self, place: Place, key: &str) -> PathBuf {
        let name = self.checkout_name(place, key);
        let target =
            fs::read_link(&name).ok().and_then(|it| Some(self.warm().join(it.file_name()?)));
        target.unwrap_or(name)
    }

    /// The path of an attempt's folder, which may be a link to the warm folder that stands for it.
    pub(super) fn checkout_name(&self, place: Place, key: &str) -> PathBuf {
        self.folder.join(Self::folder_for(place)).join(key)
    }

    /// Holds the folders that are used again and again.
    pub(super) fn warm(&self) -> PathBuf {
        self.folder.join("warm")
    }

    /// Where an attempt's folder goes when git could not keep its work, and nothing will remove it.
    pub fn rescued(&self, key: &str) -> PathBuf {
        self.folder.join(format!("rescued-{key}"))
    }

    pub fn artifact(&self, digest: Digest) -> PathBuf {
        self.folder.join(format!("artifacts/{digest}"))
    }

    /// Where the git commands that are running are noted.
    pub fn git_traces(&self) -> PathBuf {
        self.folder.join("git")
    }

    /// Each scratch file, with the key of its attempt.
    pub fn scratch_files(&self) -> impl Iterator<Item = (AttemptKey, PathBuf)> {
        self.entries("steps")
            .filter_map(|(name, path)| Some((name.split_once('@')?.0.into(), path)))
    }

    /// The names of the folders for `place`.
    pub fn checkouts(&self, place: Place) -> impl Iterator<Item = AttemptKey> + use<> {
        self.entries(Self::folder_for(place)).map(|(name, _)| name.into())
    }

    fn folder_for(place: Place) -> &'static str {
        match place {
            Place::Work => "worktrees",
            Place::Check => "checks",
            Place::Review => "reviews",
            Place::OldTests => "old-tests",
            Place::OldCode => "old-code",
            Place::OlderTests => "older-tests",
        }
    }

    /// Whether the worker of a node's latest attempt is running.
    pub fn is_at_work(&self, flight: &Flight, ix: Ix) -> bool {
        let (node, history) = (flight.route().id(ix), flight.history(ix));
        self.work_step(&attempt_key(node, history.attempt), history.launch).is_running()
    }

    /// All that a flight which is over can do without. Each attempt's folder is an entry of its own.
    pub fn removable(&self) -> Vec<PathBuf> {
        let mut places = Place::ALL.map(Self::folder_for).to_vec();
        places.extend((!self.lent().is_ok_and(|lent| lent.is_empty())).then_some("warm"));
        let stays =
            |name: &str| name == "artifacts" || name.ends_with(".lock") || places.contains(&name);
        let others = self.entries("").filter(|(name, _)| !stays(name));
        let all = others.chain(places.iter().flat_map(|folder| self.entries(folder)));
        // A link says whose a warm folder is, for as long as that is there.
        all.map(|(_, path)| path).filter(|path| !(path.is_symlink() && path.exists())).collect()
    }

    pub fn has_driver(&self) -> bool {
        files::is_locked(&self.folder.join("driver.lock"))
    }

    pub fn driver_id(&self) -> Option<Pid> {
        let signed = fs::read_to_string(self.folder.join("driver.lock")).ok()?.parse().ok();
        signed.filter(|id| *id > 1 && self.has_driver()).and_then(Pid::from_raw)
    }

    pub fn liveness(&self, flight: &Flight) -> Liveness {
        match self.driver_id().filter(|id| process::is_suspended(*id)) {
            Some(id) => Liveness::Suspended { process: id.as_raw_pid() },
            None => flight.liveness(self.has_driver()),
        }
    }

    /// Notes whether the flight's pause comes from SIGTERM, as at a shutdown, and not from a person.
    pub fn note_shutdown(&self, is_so: bool) {
        let note = self.folder.join("shut-down");
        let _ = if is_so { fs::write(note, "") } else { fs::remove_file(note) };
    }

    pub fn was_shut_down(&self) -> bool {
        self.folder.join("shut-down").exists()
    }

    /// Where every step of the flight has its status file.
    pub fn steps(&self) -> PathBuf {
        self.folder.join("steps")
    }

    /// Takes the right to drive, if whoever has it lets go within `wait`.
    pub fn lock_driver(&self, wait: Duration) -> Result<Option<DriverLock>> {
        let (file, path) = self.open_lock("driver.lock")?;
        if !files::lock_within(wait, || file.try_lock()).doing("lock", &path)? {
            return Ok(None);
        }
        file.set_len(0).doing("write", &path)?;
        Ok(Some(DriverLock(file)))
    }

    /// Waits for this process's turn at something that may take long, such as another's `check`.
    pub fn take_turn(&self, name: &str) -> Result<File> {
        let (file, path) = self.open_lock(name)?;
        files::lock(file, &path, Duration::from_secs(3600))
    }

    pub fn create(&self) -> Result<()> {
        let folders = ["logs", "steps", "worktrees", "git"];
        folders.iter().try_for_each(|it| files::create_dir(&self.folder.join(it), Access::Private))
    }

    fn open_lock(&self, name: &str) -> Result<(File, PathBuf)> {
        self.create()?;
        let path = self.folder.join(name);
        Ok((files::private().open(&path).doing("open", &path)?, path))
    }

    fn entries(&self, folder: &str) -> impl Iterator<Item = (String, PathBuf)> + use<> {
        let folder = self.folder.join(folder);
        files::names_in(&folder)
            .unwrap_or_default()
            .into_iter()
            .map(move |name| (name.clone(), folder.join(name)))
    }
}
