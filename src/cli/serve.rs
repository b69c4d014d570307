use super::{Context, Exit};
use crate::Result;
use crate::web::{Origin, Server, Token};

/// Serve the inbox, the flights and the journal as a web page, on this machine only
///
/// Open the URL that it prints: every request needs the token in it. Ctrl-C stops it.
#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; 0 takes a free one
    #[arg(long, default_value_t = 3333)]
    port: u16,
    /// End every earlier token, which shuts out each address and browser that has one
    #[arg(long)]
    new_token: bool,
    /// One further address to accept, at which a tunnel such as `tailscale serve` shows the page
    #[arg(long, value_name = "URL")]
    public_url: Option<Origin>,
}

impl Args {
    pub fn run(self, cx: &mut Context<'_>) -> Result<Exit> {
        // This comes first, so that it also ends the token of a server that has the port.
        let token = Token::issue(cx.journal.store.home(), self.new_token)?;

        let server =
            Server::bind(self.port, self.public_url, &cx.journal, super::context::surroundings())
                .map_err(|error| match self.new_token {
                true => error.hint(format!(
                    "the old tokens are ended; a server that is running takes ?token={}",
                    token.as_str()
                )),
                false => error,
            })?;
        server.urls(&token).for_each(|url| cx.ui.say(url));
        cx.ui.note("Open that address. Ctrl-C stops the server.");
        server.run().map(|()| Exit::DONE)
    }
}
