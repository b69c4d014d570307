use super::{Context, Exit};
use crate::Result;
use crate::web::Server;

/// Serve the inbox, the flights and the journal as a web page, on this machine only
///
/// Open the URL that it prints: every request needs the token in it. Ctrl-C stops it.
#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; 0 takes a free one
    #[arg(long, default_value_t = 3333)]
    port: u16,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        let server = Server::bind(self.port, &cx.journal)?;
        cx.ui.say(server.url());
        cx.ui.note("Open that address. Ctrl-C stops the server.");
        server.run().map(|()| Exit::DONE)
    }
}
