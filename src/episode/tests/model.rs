//! The protocol as a list of the stories that an episode may tell. It shares no code with the machine.

use crate::Role;

/// Planned, Executed, and then a Fail or a Victory.
const STORIES: [&str; 4] = ["PEV", "PEFEV", "PEFEFEV", "PEFEFEF"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Act {
    Begin {
        heartbeat: Option<u8>,
    },
    Plan {
        takes_todo: bool,
    },
    Execute {
        blocker: bool,
        status: bool,
    },
    Evaluate {
        pass: bool,
        fix: bool,
    },
    Block,
    Close {
        as_completed: bool,
    },
    CloseTodo {
        force: bool,
    },
    /// The next four have no command.
    Interrupt {
        heartbeat: u8,
    },
    BeginWithCrew,
    StartRole,
    EndRole,
}

#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub act: Act,
    pub raw: bool,
    pub by: Role,
    /// The command names an episode that is over.
    pub stale: bool,
}

#[derive(Debug, Default)]
pub struct Story {
    pub told: String,
    blocked: bool,
    takes_todo: bool,
    has_crew: bool,
    role_runs: bool,
    pub status: Option<&'static str>,
}

#[derive(Debug, Default)]
pub struct Model {
    heartbeats: Vec<u8>,
    pub stories: Vec<Story>,
}

impl Act {
    pub fn has_command(self) -> bool {
        !matches!(
            self,
            Self::Interrupt { .. } | Self::BeginWithCrew | Self::StartRole | Self::EndRole
        )
    }

    pub fn names_an_episode(self) -> bool {
        !matches!(self, Self::Begin { .. } | Self::BeginWithCrew | Self::CloseTodo { .. })
    }

    fn letter(self) -> Option<char> {
        match self {
            Self::Plan { .. } => Some('P'),
            Self::Execute { .. } => Some('E'),
            Self::Evaluate { pass, .. } => Some(if pass { 'V' } else { 'F' }),
            _ => None,
        }
    }
}

impl Story {
    fn may_add(&self, letter: char) -> bool {
        let longer = format!("{}{letter}", self.told);
        STORIES.iter().any(|story| story.starts_with(&longer))
            && (!self.blocked || "VF".contains(letter))
            && !self.role_runs
    }

    fn has_passed(&self) -> bool {
        self.told.ends_with('V') && !self.blocked && self.status != Some("failed")
    }

    fn is_over(&self) -> bool {
        self.blocked || STORIES.contains(&self.told.as_str())
    }

    pub fn evaluations(&self) -> usize {
        self.told.matches(['V', 'F']).count()
    }
}

impl Model {
    pub fn open(&self) -> Option<&Story> {
        self.stories.last().filter(|story| story.status.is_none())
    }

    /// What an agent that keeps to the protocol does next.
    pub fn due(&self, lucky: bool) -> Act {
        match self.open() {
            None => Act::Begin { heartbeat: None },
            Some(open) if open.is_over() => Act::Close { as_completed: open.has_passed() },
            Some(open) if open.role_runs => Act::EndRole,
            Some(open) if open.may_add('P') => Act::Plan { takes_todo: !lucky },
            Some(open) if open.may_add('E') => Act::Execute { blocker: false, status: false },
            Some(_) => Act::Evaluate { pass: lucky, fix: true },
        }
    }

    pub fn allows(&self, Attempt { act, raw, by, stale }: Attempt) -> bool {
        let is_new = |heartbeat| !self.heartbeats.contains(&heartbeat);
        if stale || by == Role::Worker && self.open().is_some_and(|open| open.has_crew) {
            return false;
        }
        match (act, self.open()) {
            (Act::Begin { heartbeat: Some(name) }, open) => {
                is_new(name) && (open.is_none() || !raw)
            }
            (Act::Begin { heartbeat: None }, open) => open.is_none(),
            (Act::BeginWithCrew, open) => open.is_none() && by == Role::Driver,
            (Act::CloseTodo { force }, open) => self.stories.last().is_none_or(|last| {
                let is_overruled = force && by == Role::Person;
                last.has_passed() || open.is_none() && (!last.takes_todo || is_overruled)
            }),
            (_, None) => false,
            (Act::Execute { status: true, .. } | Act::Evaluate { pass: false, fix: false }, _) => {
                false
            }
            (Act::Close { as_completed }, Some(open)) => {
                open.is_over() && (!raw || as_completed == open.has_passed())
            }
            (Act::Interrupt { heartbeat }, _) => is_new(heartbeat),
            (Act::StartRole, Some(open)) => by == Role::Driver && open.may_add('E'),
            (Act::EndRole, _) => by == Role::Driver,
            (act, Some(open)) => act.letter().is_none_or(|letter| open.may_add(letter)),
        }
    }

    pub fn take(&mut self, act: Act) {
        if let Some(open) = self.stories.last_mut().filter(|story| story.status.is_none()) {
            open.told.extend(act.letter());
            match act {
                Act::Plan { takes_todo } => open.takes_todo = takes_todo,
                Act::Block | Act::Execute { blocker: true, .. } => open.blocked = true,
                Act::Close { .. } if open.has_passed() => open.status = Some("completed"),
                Act::Close { .. } | Act::Interrupt { .. } | Act::Begin { .. } => {
                    open.status = Some("failed")
                }
                Act::StartRole | Act::EndRole => open.role_runs = act == Act::StartRole,
                _ => {}
            }
        }
        match act {
            Act::Begin { heartbeat } => {
                self.heartbeats.extend(heartbeat);
                self.stories.push(Story::default());
            }
            Act::BeginWithCrew => self.stories.push(Story { has_crew: true, ..Story::default() }),
            _ => {}
        }
    }
}
