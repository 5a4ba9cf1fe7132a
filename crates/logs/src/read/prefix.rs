//! What launchers, containers and loggers put in front of a line.

use std::str;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use super::Line;
use super::layout::Layout;
use Scope::{Message, Stream};

/// No real stack is this deep; a line of nothing but prefixes should not take long.
const DEPTH_LIMIT: usize = 12;
const HINT_REACH: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    /// Added outside the process, so it holds for all that is on the line.
    Stream,
    /// Printed by the process with one message.
    Message,
}

/// Stand-ins that the rows below may use.
const PARTS: [(&str, &str); 3] = [
    (
        "<ISO>",
        r"\d{4}[-/]\d\d[-/]\d\d[T ]<CLOCK>(?:Z| ?[-+]\d\d:?\d\d| UTC)?",
    ),
    // Weekday and month in any language.
    (
        "<DATE>",
        r"(?:[^\s\d\[:]{2,12} ){1,2} ?\d\d? <CLOCK>(?: \d{4})?",
    ),
    ("<CLOCK>", r"\d\d:\d\d:\d\d(?:[.,]\d+)?"),
];

/// The first row that matches is taken off, again and again. The groups `rank`, `host`, `pid` and
/// `time` fill the line's fields, and `label` is a rank if the layout says so.
const PREFIXES: &[(Scope, &str)] = &[
    // Kubernetes (CRI)
    (Stream, r"(?<time><ISO>) std(?:out|err) [FP](?: |$)"),
    // journalctl and syslog
    (
        Stream,
        r"(?:<\d+>)?(?<time><ISO>|<DATE>|\[ *\d+\.\d{6}\]) (?<host>[\w.-]+) (?:kernel|[\w./@()-]+\[(?<pid>\d+)\]):(?: |$)",
    ),
    // dmesg: -x, -r, the default, -d, -e
    (Stream, r"kern *: *[a-z]+ *: |<\d>"),
    (
        Stream,
        r"(?:kernel: )?\[ *(?<time>\d+\.\d{6})(?: < *\d+\.\d{6}>)?\](?:\[ *[TC]\d+\])? ?",
    ),
    (
        Stream,
        r"\[(?: *\+\d+[.,]\d{6}|(?<time>[A-Z][a-z]{2} ?\d\d? \d\d:\d\d))\] ",
    ),
    // CI, docker logs -t, dmesg -T, ts and most loggers
    (Stream, r"(?<time><ISO>|<DATE>|<CLOCK>):?(?: |$)"),
    (Stream, r"\[(?<time><ISO>|<DATE>|<CLOCK>)\]:? ?"),
    // kubectl logs --prefix
    (Stream, r"\[pod/[\w./-]+\] "),
    // docker compose
    (Stream, r"[a-z][\w.-]* +\|(?: |$)"),
    // docker build
    (Stream, r"#\d+ \d+\.\d+ "),
    // srun -l, or ctest -V
    (Stream, r" {0,5}(?<label>\d{1,6}):(?: |$)"),
    // Open MPI's --tag-output
    (
        Stream,
        r"\[(?:[\w.@-]+,)(?<rank>\d+)\](?:\[(?<host>[\w.-]+):(?<pid>\d+)\])?<std(?:out|err)>: ?",
    ),
    // PALS's mpiexec --label
    (
        Stream,
        r"(?<host>(?:nid\d+|x\d+c\d+s\d+b\d+n\d+)[\w.-]*) (?<rank>\d+): ",
    ),
    // pdsh, and so DeepSpeed
    (
        Stream,
        r"(?<host>\d+\.\d+\.\d+\.\d+|(?:node|nid|worker|host|gpu)-?\d[\w.-]*): ",
    ),
    // torchrun --tee, whose number is the local rank
    (Stream, r"\[(?:default|trainer|worker)\d+\]: ?"),
    // Ray and vLLM
    (
        Stream,
        r"\((?:[\w.:<>-]+(?:\([^()]*\))? )?pid=(?<pid>\d+)(?:, ip=(?<host>[\w.:-]+))?\) ?",
    ),
    // Markdown quotes, the byte order mark of a file that was appended, GitHub Actions
    (Stream, r">(?: |$)|\xEF\xBB\xBF|##\[(?:error|warning)\]"),
    // PyTorch
    (Message, r"\[rank(?<rank>\d+)\](?:: ?| )"),
    // vLLM's logger
    (
        Message,
        r"(?:DEBUG|INFO|WARNING|ERROR|CRITICAL) (?<time>\d\d-\d\d <CLOCK>) \[?[\w./]+:\d+\] ?",
    ),
    // SGLang, whose numbers count within a group
    (Message, r"\[(?<time><ISO>)(?: [A-Z]{2,8}\d+)+\] ?"),
    // Open MPI's signal handler
    (Message, r"\[(?<host>[A-Za-z][\w-]*):(?<pid>\d{3,})\] "),
    // pytest
    (Message, r"E {3}"),
];

/// Parts of a message that tell where it is from. They stay in its text and yield to the prefixes.
const HINTS: [&str; 4] = [
    r"amrex::\w+::(?<rank>\d+)::",
    r"\[Rank (?<rank>\d+)\]",
    r" us: +(?:\[pid:)?(?<pid>\d+) *(?:: \[)?tid:",
    r"(?<host>[\w.-]+):(?<pid>\d+):\d+ \[\d+\] ",
];

struct Patterns {
    any: RegexSet,
    each: Vec<Regex>,
}

static PREFIX_PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    Patterns::new(PREFIXES.iter().map(|(_, row)| {
        let expand = |row: String, (name, part): &(&str, &str)| row.replace(name, part);
        PARTS.iter().fold(format!("^(?:{row})"), expand)
    }))
});
static HINT_PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns::new(HINTS.map(String::from)));

impl Patterns {
    fn new(rows: impl IntoIterator<Item = String>) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        let any = RegexSetBuilder::new(&rows).unicode(false).build();
        Self {
            any: any.expect("the patterns are constants"),
            each: rows.iter().map(|row| pattern(row)).collect(),
        }
    }

    fn matches<'text>(&self, text: &'text [u8]) -> impl Iterator<Item = (usize, Captures<'text>)> {
        let rows = self.any.matches(text).into_iter();
        rows.filter_map(|row| Some((row, self.each[row].captures(text)?)))
    }
}

/// A pattern over bytes, whose classes are ASCII.
pub fn pattern(source: &str) -> Regex {
    let built = RegexBuilder::new(source).unicode(false).build();
    built.expect("the patterns are constants")
}

pub fn is_prefixed(text: &[u8]) -> bool {
    PREFIX_PATTERNS.any.is_match(text)
}

/// Takes the prefixes off `text`. Returns a line with what they said, and the rest of the text.
/// `stream` is what is known about all of the record, and learns from the prefixes of that scope.
pub fn strip<'text>(
    mut text: &'text [u8],
    stream: &mut Line,
    layout: &Layout,
) -> (Line, &'text [u8]) {
    let mut own: Option<Line> = None;
    for _ in 0..DEPTH_LIMIT {
        let Some((row, found)) = PREFIX_PATTERNS.matches(text).next() else {
            break;
        };
        let line = match (PREFIXES[row].0, &mut own) {
            (Stream, None) => &mut *stream,
            (_, own) => own.get_or_insert_with(|| stream.clone()),
        };
        // The inner rank is the program's own; `srun` may have started only its launcher.
        let label = number(&found, "label").filter(|_| layout.labels_are_ranks);
        line.rank = number(&found, "rank").or(line.rank).or(label);
        line.pid = number(&found, "pid").or(line.pid);
        line.host = line.host.take().or_else(|| string(&found, "host"));
        line.time = line.time.take().or_else(|| string(&found, "time"));
        line.prefix += String::from_utf8_lossy(&found[0]).trim_start_matches('\u{feff}');
        text = &text[found[0].len()..];
    }
    (own.unwrap_or_else(|| stream.clone()), text)
}

/// Fills what the prefixes left open from the start of the line's text.
pub fn add_hints(line: &mut Line) {
    let start = &line.text.as_bytes()[..line.text.len().min(HINT_REACH)];
    for (_, found) in HINT_PATTERNS.matches(start) {
        line.rank = line.rank.or_else(|| number(&found, "rank"));
        line.pid = line.pid.or_else(|| number(&found, "pid"));
        line.host = line.host.take().or_else(|| string(&found, "host"));
    }
}

fn string(found: &Captures, group: &str) -> Option<String> {
    Some(String::from_utf8_lossy(found.name(group)?.as_bytes()).into())
}

fn number(found: &Captures, group: &str) -> Option<u32> {
    str::from_utf8(found.name(group)?.as_bytes())
        .ok()?
        .parse()
        .ok()
}
