//! Who gets in: only a request with the token, made to this address, from one of our own pages.
//!
//! The token travels in URLs and not in a cookie, which every other port of this host would get too.

use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HOST, ORIGIN};

use super::message::{Reply, Request};
use crate::base::text;
use crate::{Error, Result};

pub struct Guard {
    pub token: String,
    port: u16,
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        let mut random = [0; 20];
        getrandom::fill(&mut random)
            .map_err(|cause| Error::failed(format!("cannot make a token: {cause}")))?;
        Ok(Self { token: text::hex(&random), port })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    /// An artifact can read its own address, so that has a key which opens one flight's artifacts and nothing else.
    pub fn artifact_key(&self, flight: &str) -> String {
        blake3::keyed_hash(blake3::hash(self.token.as_bytes()).as_bytes(), flight.as_bytes())
            .to_hex()[..40]
            .into()
    }

    pub fn admit(&self, request: &Request, headers: &HeaderMap) -> Result<(), Reply> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        // A foreign name that resolves to this machine must not make its pages ours.
        let host = header(HOST).filter(|host| {
            ["127.0.0.1", "localhost"].iter().any(|name| *host == format!("{name}:{}", self.port))
        });
        let host = host.ok_or_else(|| Reply::text(403, "That is not this server's address."))?;
        let (offered, expected, is_artifact) = match &request.segments()[..] {
            ["artifacts", flight, key, ..] => (Some(*key), self.artifact_key(flight), true),
            _ => (
                request.query("token").or_else(|| header(AUTHORIZATION)?.strip_prefix("Bearer ")),
                self.token.clone(),
                false,
            ),
        };
        // A sandboxed page has no origin, and may load the files beside it.
        if header(ORIGIN).is_some_and(|origin| {
            origin != format!("http://{host}") && !(is_artifact && origin == "null")
        }) {
            return Err(Reply::text(403, "Requests from other pages are refused."));
        }
        // Digests compare in constant time.
        match offered.map(|offered| blake3::hash(offered.as_bytes()))
            == Some(blake3::hash(expected.as_bytes()))
        {
            true => Ok(()),
            false => Err(Reply::text(
                403,
                "Open the address that `contrail serve` printed, with its token.",
            )),
        }
    }
}
