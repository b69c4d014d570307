//! The agent's process, and JSON-RPC over its stdio. Whatever it prints is passed on to the log.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

use super::Note;
use crate::base::json::to_json;
use crate::base::{credential, limits, text};
use crate::worker::Ending;
use crate::worker::step::{GRACE, POLL, SHELL};

/// The error with which an agent asks for a login.
pub const LOG_IN: i64 = -32000;
pub const NO_SUCH_METHOD: i64 = -32601;
/// A banner is let by. More lines than this in a row are not a banner.
const STRAY_LINES: usize = 100;

/// Why the agent cannot go on.
pub struct Fault {
    /// The code of the error with which the agent answered, if it did.
    pub code: Option<i64>,
    pub message: String,
}

impl Fault {
    pub fn new(message: String) -> Self {
        Self { code: None, message }
    }
}

enum Heard {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Closed,
}

pub struct Connection {
    child: Child,
    /// A thread does the writing, so an agent that does not read holds nothing up.
    input: Sender<String>,
    output: Receiver<Heard>,
    is_closed: bool,
    stray_lines: usize,
    /// The latest line that was not a message.
    last_words: String,
}

impl Connection {
    pub fn open(script: &str) -> Result<Self, Fault> {
        let mut command = Command::new(SHELL);
        command.args(["-c", script]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child =
            command.spawn().map_err(|cause| Fault::new(format!("it cannot start: {cause}")))?;
        let ((input, to_write), (heard, output)) =
            (mpsc::channel::<String>(), mpsc::sync_channel(4));
        if let Some(mut stdin) = child.stdin.take() {
            thread::spawn(move || {
                to_write.iter().try_for_each(|it| stdin.write_all(it.as_bytes()))
            });
        }
        if let Some((stdout, stderr)) = child.stdout.take().zip(child.stderr.take()) {
            let complaints = heard.clone();
            thread::spawn(move || {
                lines(stderr).try_for_each(|line| complaints.send(Heard::Stderr(line)))
            });
            thread::spawn(move || {
                lines(stdout)
                    .map(Heard::Stdout)
                    .chain([Heard::Closed])
                    .try_for_each(|it| heard.send(it))
            });
        }
        Ok(Self {
            child,
            input,
            output,
            is_closed: false,
            stray_lines: 0,
            last_words: String::new(),
        })
    }

    pub fn send(&self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let _ = self.input.send(format!("{message}\n"));
    }

    /// The next message and its bytes, or `None` at the deadline.
    pub fn receive(
        &mut self,
        deadline: Option<Instant>,
    ) -> Result<Option<(Value, Vec<u8>)>, String> {
        let mut gone_since = None;
        while deadline.is_none_or(|deadline| Instant::now() < deadline) {
            match self.output.recv_timeout(POLL * 10) {
                Ok(Heard::Stdout(line)) if line.len() == limits::OUTPUT_BYTES => {
                    return Err("it printed a line that is past the limit".into());
                }
                Ok(Heard::Stdout(line)) => match serde_json::from_slice::<Value>(&line) {
                    Ok(message) if message["jsonrpc"] == "2.0" => {
                        self.stray_lines = 0;
                        return Ok(Some((message, line)));
                    }
                    _ if self.stray_lines == STRAY_LINES => {
                        return Err("it does not speak the Agent Client Protocol".into());
                    }
                    _ => {
                        self.stray_lines += 1;
                        self.pass_on(&line);
                    }
                },
                Ok(Heard::Stderr(line)) => self.pass_on(&line),
                Ok(Heard::Closed) => self.is_closed = true,
                Err(RecvTimeoutError::Disconnected) => return Err(self.how_it_ended()),
                Err(RecvTimeoutError::Timeout) => {}
            }
            // Something that it started may hold its pipes open.
            let is_gone = self.is_closed || !matches!(self.child.try_wait(), Ok(None));
            if is_gone && gone_since.get_or_insert_with(Instant::now).elapsed() > GRACE {
                return Err(self.how_it_ended());
            }
        }
        Ok(None)
    }

    /// A fault, with the last thing that the agent printed outside the protocol.
    pub fn fault(&self, problem: String) -> Fault {
        Fault::new(match self.last_words.as_str() {
            "" => problem,
            words => format!("{problem}; its last words were: {words}"),
        })
    }

    /// Ends the agent's input, and gives it a moment to store its session. The step ends whatever is left.
    pub fn close(mut self) {
        self.input = mpsc::channel().0;
        let deadline = Instant::now() + GRACE;
        while let Ok(Some((_, line))) = self.receive(Some(deadline)) {
            print(&line);
        }
    }

    fn pass_on(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line).trim_end().to_owned();
        if !text.is_empty() {
            self.last_words = credential::excerpt(text::first(&text, credential::LONGEST), 200);
        }
        Note::Printed { text }.print();
    }

    fn how_it_ended(&mut self) -> String {
        let deadline = Instant::now() + GRACE;
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            thread::sleep(POLL);
        }
        let Ok(Some(status)) = self.child.try_wait() else { return "it closed its output".into() };
        let signal = std::os::unix::process::ExitStatusExt::signal(&status).unwrap_or_default();
        format!("it {}", status.code().map_or(Ending::Killed(signal), Ending::Exited))
    }
}

fn lines(pipe: impl Read) -> impl Iterator<Item = Vec<u8>> {
    let mut reader = BufReader::new(pipe);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let read = reader.by_ref().take(limits::OUTPUT_BYTES as u64).read_until(b'\n', &mut line);
        read.is_ok_and(|len| len > 0).then_some(line)
    })
}

/// Adds a whole line to the log.
pub fn print(line: &[u8]) {
    let (mut log, line) = (std::io::stdout().lock(), line.strip_suffix(b"\n").unwrap_or(line));
    let _ = log.write_all(line).and_then(|()| log.write_all(b"\n"));
}

impl Note {
    pub(super) fn print(&self) {
        print(to_json(self).as_bytes());
    }
}
