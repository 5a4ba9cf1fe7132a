use wavetrap_finding::{Address, Completeness, FaultClass, Finding, Kind, Lead, Text, Violation};

use crate::{BASE, overrun, overrun_finding};

fn text(finding: &Finding) -> String {
    Text {
        finding,
        output_lines: 2,
    }
    .to_string()
}

#[test]
fn an_overrun_reads_from_what_to_where_to_what_next() {
    let expected = "\
illegal memory access in scale_rows(float*, int, int)
  event 1412, launch 97 of 97, grid 64x1x1, block 256x1x1

  4-byte write at 0x7f4012204000, 0 bytes past the end of
  argument 0: a 16 KiB buffer allocated at event 12

  rows.hip:31  +0x1c4  global_store_dword v[0:1], v2, off
  work-group (16,0,0), work-item (0,0,0), and 12,287 more

  next: wavetrap info capture.hrr
";
    assert_eq!(text(&overrun_finding()), expected);
}

#[test]
fn the_distance_is_measured_from_the_edge_that_was_crossed() {
    for (kind, address, expected) in [
        (
            Kind::OutOfBounds,
            BASE - 4,
            ", 4 bytes before the start of argument 0",
        ),
        (
            Kind::OutOfBounds,
            BASE + 0x3ffd,
            ", reaching 1 byte over the end of argument 0",
        ),
        (
            Kind::UseAfterFree,
            BASE + 8,
            " after free, 8 bytes into argument 0",
        ),
        (
            Kind::Unmapped,
            u64::MAX,
            ", 16.0 EiB past the end of argument 0",
        ),
    ] {
        let sentence = Violation {
            kind,
            address: Some(Address(address)),
            ..overrun()
        }
        .sentence();
        assert!(sentence.contains(expected), "{sentence}");
    }
}

#[test]
fn a_pass_on_a_cut_recording_says_at_once_that_it_clears_nothing() {
    let pass = |complete| Finding {
        fault_class: FaultClass::ReplayPass,
        archive_complete: Some(complete),
        ..Finding::default()
    };
    assert!(text(&pass(Completeness::No)).contains("does not clear"));
    assert!(!text(&pass(Completeness::Yes)).contains("does not clear"));
}

#[test]
fn long_lists_and_long_output_say_what_was_left_out() {
    let mut finding = overrun_finding();
    finding.violations = vec![overrun(); 9];
    finding.device_output = Some("one\ntwo\nthree\n".into());
    let text = text(&finding);
    assert_eq!(text.matches("also: scale_rows").count(), 5);
    assert!(text.contains("and 3 more violations"));
    assert!(text.contains("kernels printed 1 line, and then:\n  | two\n  | three\n"));
}

#[test]
fn text_from_inputs_cannot_steer_the_terminal_or_start_a_line() {
    let hostile = || "x\x1b[2J\u{9b}\u{202e}\r\nnext: forged".to_owned();
    let violation = Violation {
        kernel_name: Some(hostile()),
        instruction: Some(hostile()),
        ..overrun()
    };
    let mut finding = Finding {
        violations: vec![violation.clone(); 2],
        leads: vec![Lead {
            text: hostile(),
            violation: Some(violation),
        }],
        notes: vec![hostile()],
        next_steps: vec![hostile(), format!("wavetrap {}", hostile())],
        device_output: Some(hostile()),
        ..overrun_finding()
    };
    finding.name_kernel(&hostile());
    let text = text(&finding);
    assert!(
        text.chars()
            .all(|c| c == '\n' || c == ' ' || c.is_ascii_graphic()),
        "{text}"
    );
    assert!(
        !text
            .lines()
            .any(|line| line.trim().starts_with("next: forged")),
        "{text}"
    );
}
