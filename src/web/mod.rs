//! `contrail serve`: pages over the journal, for one person. It holds no rules.

mod actions;
mod artifacts;
mod guard;
mod layout;
mod markdown;
mod message;
mod pages;
mod routes;

use std::convert::Infallible;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};

use self::guard::Guard;
pub use self::guard::{Origin, Token};
use self::message::{Reply, Request};
use crate::action::Surroundings;
use crate::base::limits;
use crate::flight::live::leave_signals_alone;
use crate::{Actor, Error, Journal, Result, system, worker};

pub struct Server {
    listener: TcpListener,
    site: Arc<Site>,
    /// While this is open, notices link here.
    _note: std::fs::File,
}

struct Site {
    guard: Guard,
    home: PathBuf,
    actor: Actor,
    lock_wait: Duration,
    around: Surroundings,
}

impl Server {
    pub fn bind(
        port: u16,
        public: Option<Origin>,
        journal: &Journal,
        around: Surroundings,
    ) -> Result<Self> {
        let failed = |cause| {
            Error::failed(format!("cannot listen on 127.0.0.1:{port}: {cause}"))
                .hint("choose another with --port")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(failed)?;
        let address =
            listener.set_nonblocking(true).and_then(|()| listener.local_addr()).map_err(failed)?;
        let (home, actor) = (journal.store.home(), journal.actor.clone());
        let guard = Guard::new(home, address.port(), public);
        let note =
            system::pages::note(home, address.port(), &guard.origins().last().unwrap_or_default())?;
        let site =
            Site { guard, around, home: home.into(), actor, lock_wait: journal.store.lock_wait };
        Ok(Self { listener, site: site.into(), _note: note })
    }

    /// The addresses to open, the one on this machine first.
    pub fn urls(&self, token: &Token) -> impl Iterator<Item = String> {
        self.site.guard.origins().map(|origin| format!("{origin}/?token={}", token.as_str()))
    }

    /// Serves until the process is ended.
    pub fn run(self) -> Result<()> {
        leave_signals_alone();
        worker::block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener);
            let listener =
                listener.map_err(|cause| Error::failed(format!("cannot serve: {cause}")))?;
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    // Out of file descriptors, most likely, and connections that end will free some.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let site = Arc::clone(&self.site);
                let service =
                    hyper::service::service_fn(move |request| answer(Arc::clone(&site), request));
                tokio::spawn(
                    http1::Builder::new()
                        .timer(TokioTimer::new())
                        .serve_connection(TokioIo::new(stream), service),
                );
            }
        })
    }
}

async fn answer(
    site: Arc<Site>,
    request: hyper::Request<Incoming>,
) -> Result<hyper::Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let mut request = Request::new(&head);
    let token = match site.guard.admit(&request, &head.headers) {
        Ok(token) => token,
        Err(refusal) => return Ok(refusal.into()),
    };
    match Limited::new(body, limits::DATA_BYTES).collect().await {
        Ok(body) => request.take_form(&body.to_bytes()),
        Err(_) => return Ok(Reply::text(413, "The form is larger than the limit of 1 MiB.").into()),
    }
    let reply = tokio::task::spawn_blocking(move || {
        // Opened for each request, since a handle that is held all night would hide a killed writer.
        let journal = Journal::new(&site.home, site.actor.clone()).lock_wait(site.lock_wait);
        routes::Visit { journal: &journal, token: &token, around: &site.around, request: &request }
            .reply()
    });
    Ok(reply.await.unwrap_or_else(|_| Reply::text(500, "The page failed.")).into())
}
