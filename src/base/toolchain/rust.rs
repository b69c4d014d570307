//! The tests that a Rust file holds beside its code: test modules, test functions and doc tests.

use std::collections::BTreeMap;
use std::ops::Range;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::base::text::{one_line, without_bom};

/// A file with brackets nested deeper than this is read as having no tests, since the stack is finite.
const DEPTH: usize = 200;

#[derive(Debug, Default)]
pub struct RustFile {
    /// The file without the items at its top level that only tests see, and those items.
    pub code: String,
    pub tests: String,
    /// The name of each test, helper and doc test, by its tokens. Layout and comments are no part of those.
    pub items: BTreeMap<String, String>,
}

/// A run of tokens that ends at a semicolon or a block.
struct Item(Vec<TokenTree>);

impl RustFile {
    /// A file that is not Rust has no tests, and does not compile either.
    pub fn read(text: &str) -> Self {
        let (text, mut file, mut end) = (without_bom(text), Self::default(), 0);
        let tokens = text.parse::<TokenStream>().unwrap_or_default();
        for item in items(tokens.clone()).iter().filter(|item| item.is_for_tests()) {
            let range = item.range();
            file.code += text.get(end..range.start).unwrap_or_default().trim_end();
            file.tests.extend(["\n", text.get(range.clone()).unwrap_or_default(), "\n"]);
            end = range.end;
        }
        file.code += text.get(end..).unwrap_or_default();
        file.find_tests(tokens, false, DEPTH);
        file.find_doc_tests(text);
        // The library keeps every text that it has read, for the spans.
        proc_macro2::extra::invalidate_current_thread_spans();
        file
    }

    fn find_tests(&mut self, tokens: TokenStream, is_in_tests: bool, depth: usize) {
        for item in items(tokens).into_iter().filter(|_| depth > 0) {
            let (is_test, words) = (is_in_tests || item.is_for_tests(), item.words());
            let keyword = words.first().map_or("", String::as_str);
            match item.0.last() {
                Some(TokenTree::Group(body)) if matches!(keyword, "mod" | "impl") => {
                    self.find_tests(body.stream(), is_test, depth - 1)
                }
                _ if is_test && !matches!(keyword, "use" | "") => {
                    let name = words.into_iter().take(2).collect::<Vec<_>>().join(" ");
                    self.items.insert(spelling(item.0, depth), name);
                }
                _ => {}
            }
        }
    }

    /// An example that asserts nothing is only a document.
    fn find_doc_tests(&mut self, text: &str) {
        let lines = text.lines().map(str::trim);
        let docs = Vec::from_iter(
            lines.filter_map(|it| it.strip_prefix("///").or(it.strip_prefix("//!"))),
        );
        for example in docs.join("\n").split("```").skip(1).step_by(2) {
            let is_run = matches!(example.lines().next(), Some("" | "rust" | "should_panic"));
            let asserts = example.split_inclusive(';').filter(|it| is_run && it.contains("assert"));
            for statement in asserts.filter_map(|it| Some(one_line(&it[it.find("assert")?..]))) {
                self.items.insert(statement.replace(' ', ""), format!("the doc test {statement}"));
            }
        }
    }
}

fn items(tokens: TokenStream) -> Vec<Item> {
    let (mut items, mut open) = (Vec::new(), Vec::new());
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let is_inner_attribute =
            matches!(&open[..], [hash, bang] if is(hash, '#') && is(bang, '!'));
        let is_block = matches!(&token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace);
        let is_end = is(&token, ';')
            || is_inner_attribute
            || is_block && !tokens.peek().is_some_and(|it| is(it, ';'));
        open.push(token);
        items.extend(is_end.then(|| Item(std::mem::take(&mut open))));
    }
    items
}

impl Item {
    fn is_for_tests(&self) -> bool {
        self.0.windows(2).filter(|pair| is(&pair[0], '#')).any(|pair| {
            let attribute = spelling([pair[1].clone()], 4).replace(' ', "");
            let name = attribute.trim_matches(['[', ']']).split('(').next().unwrap_or_default();
            let is_cfg =
                ["[cfg(test)]", "[cfg(all(test,"].iter().any(|it| attribute.starts_with(it));
            is_cfg || matches!(name.rsplit("::").next(), Some("test" | "rstest"))
        })
    }

    /// The item's keywords and names, without its visibility.
    fn words(&self) -> Vec<String> {
        let words =
            self.0.iter().filter(|it| matches!(it, TokenTree::Ident(_))).map(ToString::to_string);
        words.filter(|word| !matches!(word.as_str(), "pub" | "async")).collect()
    }

    fn range(&self) -> Range<usize> {
        let range =
            |token: Option<&TokenTree>| token.map(|it| it.span().byte_range()).unwrap_or_default();
        range(self.0.first()).start..range(self.0.last()).end
    }
}

/// The tokens as words, without doc comments or the commas that a formatter adds.
fn spelling(tokens: impl IntoIterator<Item = TokenTree>, depth: usize) -> String {
    let word = |token: TokenTree| match token {
        TokenTree::Group(group) => {
            let inside = depth
                .checked_sub(1)
                .map(|depth| spelling(group.stream(), depth))
                .unwrap_or_default();
            match group.delimiter() {
                Delimiter::Bracket if inside.starts_with("doc =") => String::new(),
                Delimiter::Bracket => format!("[{inside}]"),
                Delimiter::Brace => format!("{{{inside}}}"),
                Delimiter::Parenthesis | Delimiter::None => format!("({inside})"),
            }
        }
        token => token.to_string(),
    };
    let words =
        Vec::from_iter(tokens.into_iter().map(word).filter(|it| !matches!(it.as_str(), "" | "#")));
    words.join(" ").trim_end_matches(" ,").into()
}

fn is(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == mark)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "//! Sums.\n/// ```\n/// assert_eq!(a::add(1, 2), 3);\n/// ```\npub fn add() { \"é}\" }\n\n\
        #[cfg(test)]\nmod tests {\n    use super::{add};\n    #[test]\n    fn adds() { check(1, 2); }\n}\nfn last() {}\n";

    fn lost(edit: (&str, &str)) -> String {
        let (old, new) = (RustFile::read(FILE), RustFile::read(&FILE.replace(edit.0, edit.1)));
        old.items
            .into_iter()
            .filter(|(item, _)| !new.items.contains_key(item))
            .map(|it| it.1)
            .collect()
    }

    #[test]
    fn a_file_is_split_into_its_code_and_its_tests() {
        let RustFile { code, tests, .. } = RustFile::read(FILE);
        assert!(
            code.ends_with("\"é}\" }\nfn last() {}\n") && code.starts_with("//! Sums."),
            "{code}"
        );
        assert!(tests.starts_with("\n#[cfg(test)]") && tests.ends_with("2); }\n}\n"), "{tests}");
    }

    #[test]
    fn a_test_is_lost_by_an_edit_and_not_by_layout_imports_or_a_neighbour() {
        for harmless in [
            ("(1, 2);", "(\n1, // one\n2,\n);"),
            ("{add}", "{add, sub}"),
            ("#[test]", "#[test] fn more() {}\n/// Adds.\n#[test]"),
        ] {
            assert_eq!(lost(harmless), "");
        }
        for edit in [
            ("{ check", "{ return; check"),
            ("#[test]", "#[test] #[ignore]"),
            ("check(1, 2)", "check(1, 1)"),
        ] {
            assert_eq!(lost(edit), "fn adds");
        }
        assert_eq!(lost(("2), 3", "2), 4")), "the doc test assert_eq!(a::add(1, 2), 3);");
    }
}
