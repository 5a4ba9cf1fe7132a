//! Takes out terminal sequences, NULs and no-break spaces before the search, as each can fall
//! inside a message.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::bytes::Regex;

const ESCAPE: u8 = 0x1b;
/// Longer than any sequence but a link or a window title.
const SEQUENCE_LIMIT: usize = 512;

/// Sequences as JSON, Python, `cat -v`, rsyslog and web pages spell them.
static SPELLED_OUT: LazyLock<Regex> = LazyLock::new(|| {
    super::prefix::pattern(r"(?:\\\\?(?:u001[bB]|x1[bB]|033)|\^\[|#033|␛)\[[0-9;?]{0,32}[A-Za-z]")
});

/// How much of an unfinished text can be cleaned without splitting a sequence.
pub fn safe_length(text: &[u8]) -> usize {
    let mut last = text.iter().rev().take(SEQUENCE_LIMIT);
    text.len() - last.position(u8::is_ascii_whitespace).unwrap_or(0)
}

/// Cleans `text` in place, and returns its new length.
pub fn remove(text: &mut [u8]) -> usize {
    let length = remove_each(text, next_control);
    let length = remove_each(&mut text[..length], |rest| {
        SPELLED_OUT.find(rest).map(|found| found.range())
    });
    // Text copied from a web page or a mail has no-break spaces.
    let no_break_space = Finder::new("\u{a0}");
    remove_each(&mut text[..length], |rest| {
        let start = no_break_space.find(rest)?;
        rest[start] = b' ';
        Some(start + 1..start + 2)
    })
}

/// Turns each carriage return into a line feed, and says whether there was one.
pub fn returns_to_line_feeds(text: &mut [u8]) -> bool {
    let returns: Vec<_> = memchr::memchr_iter(b'\r', text).collect();
    returns.iter().for_each(|&at| text[at] = b'\n');
    !returns.is_empty()
}

/// Whether cleaned bytes are something other than text, which has next to no control characters.
pub fn is_binary(sample: &[u8]) -> bool {
    let is_control = |byte: &&u8| matches!(byte, 1..=6 | 14..=31);
    let count = sample.iter().filter(is_control).count();
    count > 2 && count * 32 > sample.len()
}

fn remove_each(text: &mut [u8], next: impl Fn(&mut [u8]) -> Option<Range<usize>>) -> usize {
    let (mut read, mut written) = (0, 0);
    while read < text.len() {
        let left = text.len() - read;
        let unwanted = next(&mut text[read..]).unwrap_or(left..left);
        if read != written {
            text.copy_within(read..read + unwanted.start, written);
        }
        written += unwanted.start;
        read += unwanted.end;
    }
    written
}

fn next_control(text: &mut [u8]) -> Option<Range<usize>> {
    let start = memchr::memchr2(ESCAPE, 0, text)?;
    let length = match text[start..] {
        // A hole stands for lost text, so what is on its two sides is not one line.
        [0, 0, ..] => {
            let length = text[start..].iter().take_while(|&&byte| byte == 0).count();
            text[start] = b'\r';
            return Some(start + 1..start + length);
        }
        [ESCAPE, b'[', ref rest @ ..] => 2 + control_sequence_length(rest),
        [ESCAPE, b']', ref rest @ ..] => 2 + command_length(rest),
        [ESCAPE, b'(', b'B', ..] => 3,
        [ESCAPE, b'\\', ..] => 2,
        _ => 1,
    };
    Some(start..start + length)
}

fn control_sequence_length(text: &[u8]) -> usize {
    let is_parameter = |byte: &&u8| matches!(byte, b'0'..=b'?');
    let parameters = text.iter().take_while(is_parameter).count();
    parameters + usize::from(matches!(text.get(parameters), Some(b'@'..=b'~')))
}

/// A title or a link ends at a bell or at the next escape.
fn command_length(text: &[u8]) -> usize {
    let mut command = text.iter().take(SEQUENCE_LIMIT);
    match command.position(u8::is_ascii_control) {
        Some(end) if text[end] == 7 => end + 1,
        Some(end) if text[end] == ESCAPE => end,
        _ => 0,
    }
}
