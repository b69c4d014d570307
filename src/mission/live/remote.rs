//! One HTTP exchange with a service. No error quotes a URL or a body, since either may hold a key.

use std::fmt;
use std::time::Duration;

use crate::base::limits;
use crate::system::http;

const TRIES: u32 = 4;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

pub struct Request<'a> {
    pub url: String,
    pub headers: Vec<(&'static str, String)>,
    /// JSON to post. Without it, the request is a GET.
    pub body: Option<&'a str>,
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    /// Nothing was sent.
    Unreachable,
    Status(u16),
    TimedOut,
    CutShort,
    /// The reply is not what the contract says.
    Garbled,
}

pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
}

impl Request<'_> {
    /// Tries again after a 429, as told. Only a GET is repeated when it is unclear what happened.
    pub fn send(&self) -> Result<Reply, Miss> {
        let mut tried = 0;
        loop {
            tried += 1;
            let (outcome, retry_after) = self.once();
            let backoff = Duration::from_millis(200 << tried);
            let pause = match outcome {
                Err(Miss::Status(429)) => {
                    retry_after.or(Some(backoff)).filter(|it| *it <= LONGEST_RETRY_AFTER)
                }
                Err(Miss::Status(500..) | Miss::CutShort) if self.body.is_none() && tried < 3 => {
                    Some(backoff)
                }
                _ => None,
            };
            match pause.filter(|_| tried < TRIES) {
                Some(pause) => std::thread::sleep(pause),
                None => return outcome,
            }
        }
    }

    fn once(&self) -> (Result<Reply, Miss>, Option<Duration>) {
        let mut request = ureq::http::Request::builder().uri(&self.url);
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let agent = http::agent(self.timeout);
        let sent = match self.body {
            Some(body) => request
                .method("POST")
                .header("content-type", "application/json")
                .body(body)
                .map(|it| agent.run(it)),
            None => request.body(()).map(|it| agent.run(it)),
        };
        let mut response = match sent {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => return (Err(Miss::from(error)), None),
            Err(_) => return (Err(Miss::Unreachable), None),
        };
        let header = response.headers().get("retry-after").and_then(|value| value.to_str().ok());
        let retry_after = header.and_then(|secs| secs.trim().parse().ok()).map(Duration::from_secs);
        let status = response.status().as_u16();
        if !response.status().is_success() {
            return (Err(Miss::Status(status)), retry_after);
        }
        let body =
            response.body_mut().with_config().limit(limits::REPORT_BYTES as u64).read_to_vec();
        (body.map(|body| Reply { status, body }).map_err(Miss::from), None)
    }
}

impl From<ureq::Error> for Miss {
    fn from(error: ureq::Error) -> Self {
        use std::io::ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable};
        match error {
            ureq::Error::Timeout(_) => Self::TimedOut,
            ureq::Error::Io(cause)
                if [ConnectionRefused, HostUnreachable, NetworkUnreachable]
                    .contains(&cause.kind()) =>
            {
                Self::Unreachable
            }
            ureq::Error::HostNotFound
            | ureq::Error::ConnectionFailed
            | ureq::Error::BadUri(_)
            | ureq::Error::Http(_)
            | ureq::Error::Rustls(_) => Self::Unreachable,
            ureq::Error::BodyExceedsLimit(_) => Self::Garbled,
            _ => Self::CutShort,
        }
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreachable => f.write_str("cannot be reached"),
            Self::Status(status) => write!(f, "answered HTTP {status}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::CutShort => f.write_str("broke off its reply"),
            Self::Garbled => f.write_str("gave a reply that cannot be read"),
        }
    }
}
