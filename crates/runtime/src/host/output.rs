//! What a kernel printed.

use super::format;

/// The most text that is kept of one launch.
pub const MAX_OUTPUT_BYTES: usize = 1 << 20;

/// How the format of HIP's `__assert_fail` starts.
const ASSERTION_MARK: &[u8] = b"%s:%u: %s: Device-side assertion";

/// What a kernel printed. It is the program's text, and may hold control characters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// Both streams, call after call in the order that the calls ended.
    pub text: String,
    /// Whether something was left out: past [`MAX_OUTPUT_BYTES`], or in a form that is not decoded.
    pub is_incomplete: bool,
    /// The message of the first assertion that failed, kept even when the text is full.
    pub assertion: Option<String>,
    /// Whether another assertion failed as well.
    pub(crate) assertions_differ: bool,
}

impl Output {
    /// Adds one call's text, and gives its length as `printf` does.
    pub(super) fn print(&mut self, format: &[u8], arguments: &[u8]) -> usize {
        let bytes = format::printf(format, arguments, MAX_OUTPUT_BYTES);
        let text = String::from_utf8_lossy(&bytes);
        if format.starts_with(ASSERTION_MARK) {
            let message = text.trim_end();
            self.assertions_differ |=
                self.assertion.get_or_insert_with(|| message.into()) != message;
        }
        let kept = text.floor_char_boundary(MAX_OUTPUT_BYTES - self.text.len());
        self.text.push_str(&text[..kept]);
        self.is_incomplete |= kept < text.len();
        bytes.len()
    }
}
