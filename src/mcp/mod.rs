//! `contrail mcp`: the commands as tools for an agent, over stdio.
//!
//! A flight's actions go to the library. Any other tool runs its command, and passes on the JSON.

mod action;
mod call;
mod tools;

use std::path::PathBuf;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, MetaObject, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

pub use self::action::Host;
use self::tools::{Effect, Slot, Tool};
use crate::{Error, Result, worker};

const INSTRUCTIONS: &str = "contrail records long-running work in a journal, and enforces its rules. Start with `inbox`. \
    A gate's answer and a mission's launch are a person's to give: ask them, and pass on only what they said.";

struct Server {
    program: PathBuf,
    tools: Vec<Tool>,
    host: Arc<Host>,
}

/// Serves until the client leaves. `program` is this binary.
pub fn serve(program: PathBuf, host: Host) -> Result<()> {
    crate::flight::live::leave_signals_alone();
    let failed = |cause: String| {
        Error::failed(format!("the MCP session failed: {cause}"))
            .hint("an MCP client starts this command; see `contrail setup`")
    };
    worker::block_on(async {
        let session = Server { program, tools: tools::all(), host: host.into() }
            .serve(rmcp::transport::stdio())
            .await
            .map_err(|cause| failed(cause.to_string()))?;
        session.waiting().await.map(drop).map_err(|cause| failed(cause.to_string()))
    })
}

fn described(tool: &Tool) -> rmcp::model::Tool {
    let is_a_persons = tool.params().any(|param| matches!(param.slot, Slot::Person(_)));
    let hints = ToolAnnotations::new()
        .read_only(tool.effect == Effect::Reads)
        .destructive(tool.effect == Effect::Runs || is_a_persons)
        .open_world(tool.effect == Effect::Runs);
    let described = rmcp::model::Tool::new(tool.name.clone(), tool.about.clone(), tool.schema())
        .with_annotations(hints);
    if !is_a_persons {
        return described;
    }
    // Claude Code then asks the person each time, whatever its rules allow.
    let ask = [("anthropic/requiresUserInteraction".to_owned(), true.into())];
    described.with_meta(MetaObject(ask.into_iter().collect()))
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("contrail", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(described).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self.tools.iter().find(|tool| tool.name == request.name);
        let tool = tool.ok_or_else(|| {
            ErrorData::invalid_params(format!("there is no tool {:?}", request.name), None)
        })?;
        let agent =
            context.client_info().map(|client| client.name).filter(|name| !name.trim().is_empty());
        let arguments = request.arguments.unwrap_or_default();
        let agent = agent.unwrap_or_else(|| "an MCP client".into());
        let called = match tool.verb {
            Some(verb) => tool.perform(verb, Arc::clone(&self.host), &arguments, agent).await,
            None => tool.call(&self.program, &arguments, &agent).await,
        };
        Ok(match called {
            Ok(texts) => {
                CallToolResult::success(texts.into_iter().map(ContentBlock::text).collect())
            }
            Err(refusal) => CallToolResult::error(vec![ContentBlock::text(refusal)]),
        }
        .into())
    }
}
