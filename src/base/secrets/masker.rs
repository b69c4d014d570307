//! Masks values and shapes in text of any length, in memory that does not grow with it.

use super::Secrets;
use crate::base::credential;

/// A longer line is passed on in pieces.
const LINE_BYTES: usize = 256 << 10;

/// Takes a log in pieces that are cut anywhere, and gives it back masked.
pub struct Masker {
    secrets: Secrets,
    /// What cannot be judged until more has come: the last line, or a private key's first ones.
    held: Vec<u8>,
}

impl Masker {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, held: Vec::new() }
    }

    /// Masks a text that is whole. Do this before clipping it.
    pub fn mask(&self, text: &str) -> String {
        credential::mask_silently(&self.secrets.mask(text))
    }

    /// Takes the next bytes, and gives all that is now safe to show.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        self.held.extend_from_slice(bytes);
        let lines = self.held.iter().rposition(|byte| matches!(byte, b'\n' | b'\r'));
        // A `\r` that comes last may be half of a line break.
        let lines = lines.map_or(0, |at| at + usize::from(self.held[at] == b'\n'));
        let end = if self.held.len() - lines > LINE_BYTES { self.cut_in_line() } else { lines };
        self.release(credential::open_key(&self.held[..end]).unwrap_or(end))
    }

    /// Gives what was held back, once there is no more to come.
    pub fn finish(&mut self) -> String {
        self.release(self.held.len())
    }

    fn release(&mut self, end: usize) -> String {
        self.secrets.mask_bytes(&mut self.held[..end]);
        let masked = credential::mask_silently(&String::from_utf8_lossy(&self.held[..end]));
        self.held.drain(..end);
        masked
    }

    /// A place near the end that is inside no character and no credential.
    fn cut_in_line(&mut self) -> usize {
        self.secrets.mask_bytes(&mut self.held);
        let margin = self.secrets.longest().clamp(credential::LONGEST, LINE_BYTES / 2);
        // One byte for each, so that places in the text are places in the bytes.
        let ascii = |byte: &u8| if byte.is_ascii() { char::from(*byte) } else { '?' };
        let text: String = self.held.iter().map(ascii).collect();
        let cut = text.len() - margin;
        let across = credential::spans(&text).find(|span| span.start < cut && cut < span.end);
        let cut = across.map_or(cut, |span| if span.start > 0 { span.start } else { span.end });
        let is_boundary = |at: &usize| self.held.get(*at).is_none_or(|byte| byte & 0xc0 != 0x80);
        (cut.saturating_sub(3)..=cut).rfind(is_boundary).unwrap_or(cut)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::of;
    use super::*;

    fn in_pieces(text: &str, len: usize) -> String {
        let mut masker = Masker::new(of("DB_PASS=sésame-42"));
        let shown: String = text.as_bytes().chunks(len).map(|it| masker.push(it)).collect();
        assert!(masker.held.len() <= LINE_BYTES);
        shown + &masker.finish()
    }

    #[test]
    fn where_a_log_is_cut_makes_no_difference() {
        let key = ["-----BEGIN ", "PRIVATE KEY-----\nMIIB\n-----END PRIVATE KEY-----"].concat();
        let text = format!("é sésame-42\r\n{key}\npassword: abcdefgh\nlast sésame-42");
        let whole = in_pieces(&text, text.len());
        assert_eq!(
            whole,
            "é **********\r\n[redacted: private key block]\n\
             [redacted: password/token assignment]\nlast **********"
        );
        (1..40).for_each(|len| assert_eq!(in_pieces(&text, len), whole));
    }

    #[test]
    fn a_line_with_no_end_is_masked_in_bounded_memory() {
        let piece = ["见 sésame-42 ghp_", "abcdefghij0123456789 "].concat();
        let shown = in_pieces(&piece.repeat(30_000), 50_001);
        assert!(shown == "见 ********** [redacted: GitHub token] ".repeat(30_000));
    }
}
