//! Regular expressions for tables.

use std::sync::OnceLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

/// An ASCII expression, compiled on first use because a log meets few of them.
/// A space in it stands for any run of blanks: pasting squeezes padding and expands tabs.
pub(crate) struct Pattern {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

/// The named groups of a match.
pub(crate) struct Groups<'text>(Captures<'text>);

impl Pattern {
    pub const fn new(source: &'static str) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }

    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| {
            RegexBuilder::new(&self.source.replace(' ', r"(?:\s+)"))
                .unicode(false)
                .build()
                .expect("the tests compile every pattern")
        })
    }

    pub fn matches(&self, text: &str) -> bool {
        self.regex().is_match(text.as_bytes())
    }

    pub fn groups<'text>(&self, text: &'text str) -> Option<Groups<'text>> {
        self.regex().captures(text.as_bytes()).map(Groups)
    }
}

impl<'text> Groups<'text> {
    pub fn text(&self, name: &str) -> Option<&'text str> {
        let text = str::from_utf8(self.0.name(name)?.as_bytes()).ok()?.trim();
        (!text.is_empty()).then_some(text)
    }

    pub fn string(&self, name: &str) -> Option<String> {
        self.text(name).map(str::to_owned)
    }

    /// Decimal, `0x` hexadecimal, or the `(nil)` of `%p`.
    pub fn number<N: TryFrom<u64>>(&self, name: &str) -> Option<N> {
        let number = match self.text(name)? {
            "(nil)" => 0,
            text => match text.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).ok()?,
                None => text.replace(',', "").parse().ok()?,
            },
        };
        number.try_into().ok()
    }

    /// `x, y, z`.
    pub fn triple(&self, name: &str) -> Option<[u64; 3]> {
        let mut numbers = self.text(name)?.split(',').map(|n| n.trim().parse().ok());
        Some([numbers.next()??, numbers.next()??, numbers.next()??])
    }
}
