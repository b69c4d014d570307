//! The only way out to the terminal. Whatever passes through here has its controls spelled out.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Read, Stdout, Write};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use rustix::event::{PollFd, PollFlags};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::Exit;
use crate::base::json::to_json;
use crate::base::secrets::Masker;
use crate::base::text::{one_line, printable};
use crate::{Error, Result};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const ATTENTION: Style = AnsiColor::Yellow.on_default().bold();
pub const ACTION: Style = AnsiColor::Cyan.on_default().bold();

pub struct Ui {
    stdout: RefCell<BufWriter<Stdout>>,
    colour: bool,
    /// Why stdout stopped taking output. The command goes on: its work may matter more.
    broken: RefCell<Option<io::Error>>,
}

impl Ui {
    pub fn new() -> Self {
        let stdout = io::stdout();
        let colour = AutoStream::choice(&stdout) != ColorChoice::Never;
        Self {
            stdout: RefCell::new(BufWriter::with_capacity(64 << 10, stdout)),
            colour,
            broken: RefCell::default(),
        }
    }

    /// Whether there is a person to ask.
    pub fn is_interactive(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    pub fn is_terminal(&self) -> bool {
        io::stdout().is_terminal()
    }

    /// Prints one line of results.
    pub fn say(&self, line: impl Display) {
        self.say_tagged(PLAIN, "", line);
    }

    /// Prints a line whose opening words stand out.
    pub fn say_tagged(&self, style: Style, tag: impl Display, rest: impl Display) {
        let line = tagged(if self.colour { style } else { PLAIN }, tag, rest);
        self.write(|stdout| writeln!(stdout, "{line}"));
    }

    /// Prints text byte for byte, unless it goes to a terminal.
    pub fn verbatim(&self, text: &str) {
        match io::stdout().is_terminal() {
            true => self.say(text.replace("\r\n", "\n")),
            false => self.write(|stdout| stdout.write_all(text.as_bytes())),
        }
    }

    /// Prints bytes as they are. They need not be UTF-8.
    pub fn verbatim_bytes(&self, bytes: &[u8]) {
        match io::stdout().is_terminal() {
            true => self.verbatim(String::from_utf8_lossy(bytes).trim_end()),
            false => self.write(|stdout| stdout.write_all(bytes)),
        }
    }

    /// Prints a labelled line under a heading, if there is a value.
    pub fn field(&self, label: &str, value: Option<&str>) {
        if let Some(value) = value {
            self.say_tagged(DIM, format_args!("  {label:<12} "), one_line(value));
        }
    }

    /// Prints a diff under a heading, with its added and removed lines in colour.
    pub fn diff(&self, diff: &str, indent: usize) {
        for line in diff.lines() {
            let style =
                [('+', GOOD), ('-', BAD)].into_iter().find(|(sign, _)| line.starts_with(*sign));
            self.say_tagged(style.map_or(DIM, |it| it.1), format_args!("{:indent$}{line}", ""), "");
        }
    }

    /// Passes on what is left of another program's output. The masker holds back a line that has
    /// not ended, until the output `is_whole`.
    pub fn relay(&self, output: &mut impl Read, masker: &mut Masker, is_whole: bool) -> Result<()> {
        let show = |text: String| {
            let text = text.replace("\r\n", "\n");
            self.write(|stdout| stdout.write_all(printable(&text).as_bytes()));
            self.still_read()
        };
        let mut bytes = vec![0; 64 << 10];
        while let Ok(len @ 1..) = output.read(&mut bytes) {
            show(masker.push(&bytes[..len]))?;
        }
        if is_whole { show(masker.finish()) } else { Ok(()) }
    }

    /// Asks a person for one line that is not blank.
    pub fn ask(&self, question: &str) -> Result<String> {
        loop {
            self.flush();
            let _ = write!(
                io::stderr(),
                "{}",
                tagged(stderr_style(BOLD), format_args!("{question}? "), "")
            );
            let mut line = String::new();
            match io::stdin().read_line(&mut line) {
                Ok(0) | Err(_) => {
                    return Err(Error::input("no answer was given")
                        .hint("what you answered before this is recorded"));
                }
                Ok(_) if line.trim().is_empty() => {}
                Ok(_) => return Ok(line.trim().to_owned()),
            }
        }
    }

    /// Asks until the answer is yes or no. The end of the input is a no.
    pub fn confirm(&self, question: &str) -> bool {
        loop {
            match self
                .ask(&format!("{question} (y or n)"))
                .unwrap_or("n".into())
                .to_lowercase()
                .as_str()
            {
                "y" | "yes" => return true,
                "n" | "no" => return false,
                _ => {}
            }
        }
    }

    /// Asks for one of `choices`, by name or by number. None is the default.
    pub fn choose(&self, question: &str, choices: &[&str]) -> Result<usize> {
        let numbered: Vec<String> = choices
            .iter()
            .zip(1..)
            .map(|(choice, number)| format!("{number} {}", one_line(choice)))
            .collect();
        loop {
            let answer = self.ask(&format!("{question} ({})", numbered.join(", ")))?;
            let by_number =
                || answer.parse::<usize>().ok()?.checked_sub(1).filter(|at| *at < choices.len());
            if let Some(at) = choices.iter().position(|choice| *choice == answer).or_else(by_number)
            {
                return Ok(at);
            }
        }
    }

    pub fn json(&self, value: &impl Serialize) {
        self.say(to_json(value));
    }

    /// Prints rows in aligned columns.
    pub fn table<const N: usize>(
        &self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        let rows: Vec<[String; N]> =
            std::iter::once(header.map(String::from)).chain(rows).collect();
        let width = |cell: &str| printable(cell).width();
        let widths: [usize; N] = std::array::from_fn(|column| {
            rows.iter().map(|row| width(&row[column])).max().unwrap_or(0)
        });
        for (index, row) in rows.iter().enumerate() {
            let pad = |(cell, column): (&String, usize)| {
                format!("{cell}{}", " ".repeat(column - width(cell) + 2))
            };
            let line: String = row.iter().zip(widths).map(pad).collect();
            self.say_tagged(if index == 0 { DIM } else { PLAIN }, line.trim_end(), "");
        }
    }

    /// Fails once nobody reads stdout, so that a long listing can stop.
    pub fn still_read(&self) -> Result<()> {
        match &*self.broken.borrow() {
            None => Ok(()),
            Some(cause) => Err(Error::failed(format!("cannot write the output: {cause}"))
                .hint("check the free space")),
        }
    }

    /// Flushes and waits, for a command that follows something. It fails once its reader has left,
    /// even if there is never anything more to write.
    pub fn pause(&self, wait: Duration) -> Result<()> {
        self.write(|stdout| {
            stdout.flush()?;
            let mut watched = [PollFd::new(stdout.get_ref(), PollFlags::empty())];
            let _ = rustix::event::poll(&mut watched, wait.try_into().ok().as_ref());
            if watched[0].revents().contains(PollFlags::NVAL) {
                std::thread::sleep(wait);
            }
            let left = watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP);
            if left { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
        });
        self.still_read()
    }

    pub fn flush(&self) {
        self.write(BufWriter::flush);
    }

    /// Prints a remark that is not a result, on stderr.
    pub fn note(&self, line: impl Display) {
        self.flush();
        remark(PLAIN, "", line);
    }

    pub fn error(&self, error: &Error) {
        self.error_as("error: ", error);
    }

    pub fn error_as(&self, prefix: &str, error: &Error) {
        self.flush();
        remark(BAD, prefix, error);
        for hint in error.hints() {
            remark(ACTION, "hint: ", hint);
        }
    }

    /// Flushes, and settles what a broken stdout means: nothing, if its reader just left.
    pub fn finish(&self, outcome: Result<Exit>) -> Result<Exit> {
        self.flush();
        let reader_left = self
            .broken
            .borrow()
            .as_ref()
            .is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe);
        match (self.still_read(), outcome) {
            (Err(broken), Err(error)) if reader_left && broken == error => Ok(Exit::DONE),
            (Err(broken), Ok(_)) if !reader_left => Err(broken),
            (_, outcome) => outcome,
        }
    }

    fn write(&self, write: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>) {
        let mut broken = self.broken.borrow_mut();
        if broken.is_none() {
            *broken = write(&mut self.stdout.borrow_mut()).err();
        }
    }
}

/// Prints a line on stderr, in one write. If stderr is gone there is nowhere to say so.
pub fn remark(style: Style, tag: impl Display, rest: impl Display) {
    remark_styled(&tagged(stderr_style(style), tag, rest));
}

/// Prints lines that [`tagged`] has made.
pub fn remark_styled(lines: &str) {
    let _ = io::stderr().write_all(format!("{lines}\n").as_bytes());
}

/// `style` if stderr takes colour, and plain if not.
pub fn stderr_style(style: Style) -> Style {
    if AutoStream::choice(&io::stderr()) == ColorChoice::Never { PLAIN } else { style }
}

pub fn tagged(style: Style, tag: impl Display, rest: impl Display) -> String {
    format!("{style}{}{style:#}{}", printable(&tag.to_string()), printable(&rest.to_string()))
}
