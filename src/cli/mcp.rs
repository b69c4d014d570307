use super::Exit;
use super::context::{Context, surroundings};
use crate::Result;
use crate::mcp::Host;

/// Serve the commands to an agent as MCP tools, over stdio
///
/// `contrail setup` registers it with Claude Code or Codex.
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, cx: &Context<'_>) -> Result<Exit> {
        let (store, actor) = (&cx.journal.store, cx.journal.actor.clone());
        let host = Host {
            home: store.home().into(),
            actor,
            lock_wait: store.lock_wait,
            around: surroundings(),
        };
        crate::mcp::serve(crate::system::process::this_program()?, host).map(|()| Exit::DONE)
    }
}
