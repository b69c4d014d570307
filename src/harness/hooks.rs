//! Hooks in a settings file: `hooks.EVENT[]` is a list of groups, each with a list of commands.

use serde::Serialize;

use super::Settings;
use super::node::Node;
use crate::base::json::is_default;
use crate::{Error, Result};

pub struct Hook {
    pub event: &'static str,
    pub matcher: Option<&'static str>,
    /// What follows the program. A command that ends so is this hook, whoever installed it.
    pub arguments: String,
    pub timeout_secs: Option<u32>,
    /// The harness does not wait for it.
    pub is_async: bool,
}

#[derive(Serialize)]
struct Group<'a> {
    #[serde(skip_serializing_if = "is_default")]
    matcher: Option<&'a str>,
    hooks: [Handler<'a>; 1],
}

#[derive(Serialize)]
struct Handler<'a> {
    r#type: &'a str,
    command: &'a str,
    #[serde(skip_serializing_if = "is_default")]
    timeout: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    r#async: bool,
}

impl Hook {
    /// The handler's command, if it is this hook.
    fn command_in(&self, handler: &Node) -> Option<String> {
        let command = handler.get("command")?.text()?;
        command.trim_end().strip_suffix(&self.arguments)?.ends_with(' ').then_some(command)
    }
}

impl Settings {
    /// The command that is installed for a hook.
    pub fn command_for(&self, hook: &Hook) -> Option<String> {
        let groups = self.root.get("hooks")?.get(hook.event)?.items().iter();
        let mut handlers = groups.filter_map(|group| group.get("hooks")).flat_map(Node::items);
        handlers.find_map(|handler| hook.command_in(handler))
    }

    /// Makes `program`, a piece of shell, run a hook. One that is there keeps its place and options.
    pub fn add_hook(&mut self, hook: &Hook, program: &str) -> Result<()> {
        let command = &format!("{program} {}", hook.arguments);
        let installed = self.command_for(hook);
        let events = self.root.get_or("hooks", Node::Object(Vec::new()));
        let Some(Node::List(groups)) =
            events.and_then(|it| it.get_or(hook.event, Node::List(Vec::new())))
        else {
            return Err(Error::input(format!("hooks.{} cannot hold a list of hooks", hook.event))
                .within(self.path.display())
                .hint("make \"hooks\" an object, and each event in it a list"));
        };
        if installed.is_none() {
            let (timeout, r#async) = (hook.timeout_secs, hook.is_async);
            let handler = Handler { r#type: "command", command, timeout, r#async };
            groups.push(Node::of(&Group { matcher: hook.matcher, hooks: [handler] }));
        }
        let handlers =
            groups.iter_mut().filter_map(|it| it.get_mut("hooks")).flat_map(Node::items_mut);
        let outdated = handlers.filter(|it| hook.command_in(it).is_some_and(|it| it != *command));
        outdated.filter_map(|it| it.get_mut("command")).for_each(|it| *it = Node::of(command));
        Ok(())
    }

    /// Takes these hooks out, and with them whatever held nothing else.
    pub fn remove_hooks(&mut self, hooks: &[Hook]) {
        let is_ours = |handler: &mut Node| hooks.iter().any(|it| it.command_in(handler).is_some());
        let empties = |group: &mut Node| group.get_mut("hooks").is_some_and(|it| it.prune(is_ours));
        if self.root.get_mut("hooks").is_some_and(|it| it.prune(|groups| groups.prune(empties)))
            && let Node::Object(members) = &mut self.root
        {
            members.retain(|(key, _)| key != "hooks");
        }
    }
}
