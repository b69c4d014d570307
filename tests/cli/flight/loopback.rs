//! An HTTP server on loopback, for standing in for a remote service.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::sandbox::Sandbox;

#[derive(Clone, Debug)]
pub struct Request {
    /// The request line and the headers, in lower case.
    pub head: String,
    /// The same, as they were sent.
    pub sent_head: String,
    pub body: String,
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// Serves until the tests end. `answer` gives a whole [`response`].
    pub fn start(answer: impl Fn(&Request) -> String + Send + Sync + 'static) -> Self {
        Self::start_with_tls(None, answer)
    }

    pub fn start_with_tls(
        tls: Option<Arc<rustls::ServerConfig>>,
        answer: impl Fn(&Request) -> String + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&requests);
        let serve = move |mut stream: TcpStream| {
            // As a proxy, it answers for the host that it is asked to connect to.
            let mut first = [0];
            if tls.is_some() && stream.peek(&mut first).is_ok() && first == *b"C" {
                read(&mut stream)
                    .and_then(|_| stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok())?;
            }
            let mut stream: Box<dyn Stream> = match tls.clone() {
                Some(tls) => Box::new(rustls::StreamOwned::new(
                    rustls::ServerConnection::new(tls).ok()?,
                    stream,
                )),
                None => Box::new(stream),
            };
            let request = read(&mut stream)?;
            seen.lock().unwrap().push(request.clone());
            stream.write_all(answer(&request).as_bytes()).ok()
        };
        std::thread::spawn(move || {
            std::thread::scope(|scope| {
                for stream in listener.incoming().flatten() {
                    scope.spawn(|| serve(stream));
                }
            })
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Sandbox {
    /// A server's settings, with a certificate for `name` from the root in `$SANDBOX/root.pem`.
    pub fn certify(&self, name: &str) -> Arc<rustls::ServerConfig> {
        self.sh(&format!(
            "cd ..; new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
            $new -subj /CN=root -keyout root.key -out root.pem
            $new -subj /CN=host -keyout host.key -out host.pem -CA root.pem -CAkey root.key \\
                -addext basicConstraints=CA:FALSE -addext subjectAltName={name}"
        ))
        .ok();
        let chain =
            vec![CertificateDer::from_pem_slice(self.read("../host.pem").as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(self.read("../host.key").as_bytes()).unwrap();
        #[expect(deprecated, reason = "it is the provider that contrail is built with")]
        let provider = rustls::crypto::ring::default_provider().into();
        let tls = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions();
        tls.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap().into()
    }

    /// A stand-in for `host`, which this sandbox's commands reach as their proxy.
    pub fn proxy_for(
        &mut self,
        host: &str,
        answer: impl Fn(&Request) -> String + Send + Sync + 'static,
    ) -> Server {
        let proxy = Server::start_with_tls(Some(self.certify(&format!("DNS:{host}"))), answer);
        let root = self.root.join("root.pem").display().to_string();
        self.variables.extend([
            ("HTTPS_PROXY", proxy.url.replace("https", "http")),
            ("NO_PROXY", "127.0.0.1".into()),
            ("NODE_EXTRA_CA_CERTS", root),
        ]);
        proxy
    }
}

pub fn response(status: u16, header: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "HTTP/1.1 {status} \r\n{header}\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n{body}"
    )
}

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

fn read(stream: impl Read) -> Option<Request> {
    let (mut reader, mut head, mut body) = (BufReader::new(stream), String::new(), String::new());
    while !head.ends_with("\r\n\r\n") {
        reader.read_line(&mut head).ok().filter(|read| *read > 0)?;
    }
    let sent_head = head.clone();
    head.make_ascii_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut body).ok()?;
    Some(Request { head, sent_head, body })
}
