use super::Exit;
use crate::Result;

/// Serve the commands to an agent as MCP tools, over stdio
///
/// `contrail setup` registers it with Claude Code or Codex.
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<Exit> {
        crate::mcp::serve(crate::system::process::this_program()?).map(|()| Exit::DONE)
    }
}
