//! Logs as people save, paste and cut them.

use std::fmt::Debug;
use std::fs;
use std::path::Path;

use wavetrap_finding::FaultClass;
use wavetrap_logs::{Log, decide, examine};

const FAULT: &str = "Memory access fault by GPU node-4 (Agent handle: 0x55d0) on address 0x7f06e865a000. Reason: Page not present or supervisor privilege.";

fn read(text: &str) -> Log {
    examine("log", text.as_bytes()).unwrap()
}

/// The class and the attributions. A wrap in a kernel's name reads as a space, so spaces are left out.
fn verdict(text: &str) -> String {
    let Some(cause) = decide([read(text)]).cause else {
        return "no fault".into();
    };
    let it = cause.details;
    let kernel = it.kernel.map(|name| name.replace(' ', ""));
    let verdict = (cause.class, it.address, kernel, it.node, it.access, it.rank);
    format!("{verdict:x?}")
}

/// Fails unless every log of `testdata/logs` has the same verdict with each line changed.
#[track_caller]
fn assert_harmless<T: Copy + Debug>(variants: &[T], change: impl Fn(T, &str) -> String) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/logs");
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let mut changed = Vec::new();
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "log")) {
        let text = fs::read_to_string(&path).unwrap();
        let before = verdict(&text);
        for &variant in variants {
            let after = verdict(&String::from_iter(
                text.lines().map(|line| change(variant, line)),
            ));
            if before != after {
                changed.push(format!(
                    "{}, {variant:?}\n  {before}\n  {after}",
                    path.display()
                ));
            }
        }
    }
    assert!(changed.is_empty(), "{}", changed.join("\n"));
}

fn broken_at(width: usize, line: &str) -> String {
    let characters: Vec<_> = line.chars().collect();
    let rows: Vec<_> = characters.chunks(width).map(String::from_iter).collect();
    rows.join("\n") + "\n"
}

fn wrapped_at(width: usize, line: &str) -> String {
    let mut rows = vec![String::new()];
    for word in line.split_inclusive(' ') {
        let row = rows.last_mut().unwrap();
        if row.trim().is_empty() || row.chars().chain(word.trim_end().chars()).count() <= width {
            *row += word;
        } else {
            rows.push(word.into());
        }
    }
    rows.iter().flat_map(|row| [row.trim_end(), "\n"]).collect()
}

#[test]
fn a_terminal_that_breaks_lines_changes_no_verdict() {
    assert_harmless(&[80, 120, 157], broken_at);
}

#[test]
fn an_editor_that_wraps_lines_changes_no_verdict() {
    assert_harmless(&[80, 100, 120], wrapped_at);
}

#[test]
fn a_journal_prefix_changes_no_verdict() {
    assert_harmless(&["Sep 11 00:45:02 box job[3110]: "], |prefix, line| {
        format!("{prefix}{line}\n")
    });
}

#[test]
fn carriage_returns_as_line_ends_change_no_verdict() {
    assert_harmless(&["\r", "\r\n"], |end, line| format!("{line}{end}"));
}

#[test]
fn of_two_faults_on_one_line_the_first_wins() {
    let log = read(&format!("HIP error: out of memory\r{FAULT}\n"));
    assert_eq!(log.faults[0].class, FaultClass::OutOfMemory);
}

#[test]
fn a_cut_inside_a_message_is_told_from_a_missing_line_end() {
    for length in [30, 75, 100] {
        let cut_off = read(&format!("start\n{}", &FAULT[..length])).cut_off;
        assert!(cut_off.unwrap().contains("inside the message on line 2"));
    }
    for (text, is_open_ended) in [
        (FAULT, false),
        ("Done.", false),
        ("step\n", false),
        ("Memory acc", true),
    ] {
        let log = read(text);
        assert_eq!(
            (log.cut_off, log.is_open_ended),
            (None, is_open_ended),
            "{text}"
        );
    }
}

#[test]
fn only_the_reason_that_was_printed_is_explained() {
    let explains_unknown = |text: &str| {
        read(text).faults[0]
            .explanation
            .does_not_mean
            .contains("`Unknown`")
    };
    assert!(!explains_unknown(FAULT));
    assert!(explains_unknown(
        &FAULT.replace("Page not present or supervisor privilege", "Unknown")
    ));
}
