//! Messages whose meaning depends on the lines around them.

use crate::launches::SHADER_NAME;
use crate::pattern::Pattern;
use crate::read::{Hit, Line};
use crate::sighting::Sighting;

/// A packet dump is eight lines; the rest is room for other processes' lines.
const BLOCK_LINES: usize = 12;

pub(crate) static SIZES: Pattern =
    Pattern::new(r"(?:grid=\[(?<grid>[\d,\s]+)\], )?workgroup=\[(?<workgroup>[\d,\s]+)\]");
static KERNARG: Pattern = Pattern::new(r"kernarg_address=(?:0x)?(?<kernarg>0x[[:xdigit:]]+)");

/// The lines of a block that come from the same process as its first.
fn nearby(first: &Line, lines: impl Iterator<Item = Line>) -> impl Iterator<Item = Line> {
    lines
        .take(BLOCK_LINES)
        .filter(|line| line.rank == first.rank)
}

fn read_packet(lines: impl Iterator<Item = Line>, sighting: &mut Sighting) {
    let details = &mut sighting.details;
    // A trace prints the same fields for every launch, on one line with `SWq=`.
    for line in lines.filter(|line| !line.text.contains("SWq=")) {
        if let (None, Some(sizes)) = (details.workgroup, SIZES.groups(&line.text)) {
            details.grid = sizes.triple("grid");
            details.workgroup = sizes.triple("workgroup");
        }
        if let Some(groups) = KERNARG.groups(&line.text) {
            details.kernarg_address = details.kernarg_address.or(groups.number("kernarg"));
            break;
        }
    }
}

/// A packet dump from its `VGPU=` line, unless `Kernel Name:` began it.
pub(crate) fn packet(hit: &Hit, sighting: &mut Sighting) {
    sighting.rejected =
        nearby(hit.line, hit.before()).any(|line| line.text.contains("Kernel Name: "));
    read_packet(nearby(hit.line, hit.after()), sighting);
}

/// `Kernel Name:`, which profilers and test harnesses print too. The runtime's has
/// a dump or an error near it.
pub(crate) fn named_packet(hit: &Hit, sighting: &mut Sighting) {
    static RUNTIME: Pattern = Pattern::new(
        r"VGPU[=(]|Dispatch Header|kernel_obj=|rptr=|HSA_STATUS_ERROR|Memory access fault|HW Exception|GPU core",
    );
    let mut around = nearby(hit.line, hit.after()).chain(nearby(hit.line, hit.before()));
    sighting.rejected = !around.any(|line| RUNTIME.matches(&line.text));
    read_packet(nearby(hit.line, hit.after()), sighting);
}

/// The end of a packet dump whose first lines were lost.
pub(crate) fn packet_tail(hit: &Hit, sighting: &mut Sighting) {
    let is_head = |line: Line| line.text.contains("VGPU=") || line.text.contains("Kernel Name: ");
    sighting.rejected = nearby(hit.line, hit.before()).any(is_head);
    read_packet(nearby(hit.line, hit.before()), sighting);
}

/// The debug agent gives the page on a line of its own.
pub(crate) fn faulting_page(hit: &Hit, sighting: &mut Sighting) {
    static PAGE: Pattern = Pattern::new(r"Faulting page: (?<address>0x[[:xdigit:]]+)");
    sighting.details.address =
        nearby(hit.line, hit.after()).find_map(|line| PAGE.groups(&line.text)?.number("address"));
}

/// The debug agent can also list the waves that did nothing wrong.
pub(crate) fn disassembled_wave(hit: &Hit, sighting: &mut Sighting) {
    static INNOCENT: Pattern =
        Pattern::new(r"\(running\)|\(stopped\)|reason: (?:NONE|DEBUG_TRAP|BREAKPOINT)");
    let wave = hit.before_holding(": pc=0x").next();
    sighting.rejected = wave.is_some_and(|line| INNOCENT.matches(&line.text));
}

/// The runtime refuses a dispatch in the call that has just traced its name.
pub(crate) fn refused_launch(hit: &Hit, sighting: &mut Sighting) {
    static THREAD: Pattern = Pattern::new(r"tid:\s*(?<thread>0x[[:xdigit:]]+)");
    let thread = |line: &Line| {
        let of = |text| THREAD.groups(text)?.number::<u64>("thread");
        of(&line.prefix).or_else(|| of(&line.text))
    };
    sighting.details.kernel = nearby(hit.line, hit.before())
        .filter(|line| thread(line) == thread(hit.line))
        .take_while(|line| !line.text.contains("Kernel: Returned"))
        .find_map(|line| SHADER_NAME.groups(&line.text)?.string("kernel"));
}

/// torchrun lists every worker that failed, the ones that it terminated too.
pub(crate) fn torchrun_exit(hit: &Hit, sighting: &mut Sighting) {
    static ABORTED: Pattern = Pattern::new(r"exitcode\s*: (?:-6|134)\b");
    static RANK: Pattern = Pattern::new(r"\brank\s*: (?<rank>\d+)");
    sighting.rejected = !hit
        .after()
        .next()
        .is_some_and(|line| ABORTED.matches(&line.text));
    // A label on this line is the launcher's task, not the worker's rank.
    sighting.details.rank = RANK.groups(&hit.line.text).and_then(|it| it.number("rank"));
}

/// RCCL warns of much that is harmless. After a failure, it logs each frame that passes the error up.
pub(crate) fn unwinding(hit: &Hit, sighting: &mut Sighting) {
    static FRAME: Pattern = Pattern::new(r"NCCL INFO \S+:\d+ -> [1-6]\b");
    let next = nearby(hit.line, hit.after()).find(|line| !line.text.trim().is_empty());
    sighting.rejected = !next.is_some_and(|line| FRAME.matches(&line.text));
}
