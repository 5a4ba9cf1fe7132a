//! Every row against its case in `cases.txt`.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use wavetrap_finding::{Address, FaultClass};

use super::codes::{ERRORS, REASONS, STATUSES};
use crate::{Fault, examine};

struct Case {
    /// The message, then its code if it has one; `-` for a line that is no message.
    rows: &'static str,
    /// The class, then every detail that the lines give.
    expected: &'static str,
    text: String,
}

fn cases() -> impl Iterator<Item = Case> {
    let lines = include_str!("cases.txt").lines();
    lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| {
            let mut columns = line.splitn(3, " | ");
            let mut column = || {
                columns
                    .next()
                    .unwrap_or_else(|| panic!("a column is missing: {line}"))
            };
            Case {
                rows: column(),
                expected: column(),
                text: column().replace("\\n", "\n") + "\n",
            }
        })
}

fn rows(fault: &Fault) -> String {
    let lead = fault.event.lead();
    [Some(lead.message), lead.code]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ")
}

fn summary(fault: &Fault) -> String {
    let details = &fault.details;
    let values = json!({
        "": fault.class, "address=": details.address.map(Address), "node=": details.node,
        "access=": details.access, "rank=": details.rank, "seq=": details.event_seq,
        "kernarg=": details.kernarg_address.map(Address), "client=": details.client, "kernel=": details.kernel,
    });
    let word = |(key, value): (&String, &Value)| match value {
        Value::Null => None,
        Value::String(text) => Some(format!("{key}{text}")),
        number => Some(format!("{key}{number}")),
    };
    values
        .as_object()
        .unwrap()
        .iter()
        .filter_map(word)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn every_case_reads_as_written() {
    let mut misses = Vec::new();
    for case in cases() {
        let log = examine("case", case.text.as_bytes()).unwrap();
        let found = log.faults.first().or(log.remarks.first());
        let found = found.map_or("- | no_gpu_fault".to_owned(), |it| {
            format!("{} | {}", rows(it), summary(it))
        });
        if found != format!("{} | {}", case.rows, case.expected) {
            misses.push(format!(
                "{}  expected {} | {}\n  found    {found}",
                case.text, case.rows, case.expected
            ));
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn every_row_has_a_case_and_a_name_of_its_own() {
    let covered: BTreeSet<_> = cases().flat_map(|case| case.rows.split(' ')).collect();
    let codes = [REASONS, STATUSES, ERRORS]
        .into_iter()
        .flatten()
        .map(|it| it.name);
    let names: Vec<_> = super::all().map(|it| it.name).chain(codes).collect();
    let missing: Vec<_> = names
        .iter()
        .filter(|&name| !covered.contains(name))
        .collect();
    assert!(missing.is_empty(), "no case for {missing:?}");
    assert_eq!(names.iter().collect::<BTreeSet<_>>().len(), names.len());
}

#[test]
fn every_pattern_compiles_and_every_fault_has_a_next_step() {
    for message in super::all() {
        for pattern in [
            Some(&message.pattern),
            message.unless.as_ref(),
            message.until.as_ref(),
        ]
        .into_iter()
        .flatten()
        {
            assert!(!pattern.matches(""), "{}", message.name);
        }
        let is_remark = message.class == FaultClass::NoGpuFault;
        assert!(
            is_remark || !message.explanation.next_steps.is_empty(),
            "{}",
            message.name
        );
    }
}

#[test]
fn next_steps_are_sentences_with_their_commands_in_backticks() {
    let codes = [REASONS, STATUSES, ERRORS].into_iter().flatten();
    let explanations = super::all()
        .map(|it| it.explanation)
        .chain(codes.map(|it| it.explanation));
    for step in explanations.flat_map(|it| it.next_steps) {
        let prose: String = step.split('`').step_by(2).collect();
        let is_sentence = prose.starts_with(char::is_uppercase) && prose.ends_with('.');
        assert!(
            is_sentence && !prose.contains(['_', '=', '/', '|']),
            "{step}"
        );
    }
}

#[test]
fn no_needle_respells_a_line_that_was_not_wrapped() {
    for case in cases().filter(|case| !case.text.trim_end().contains('\n')) {
        let log = examine("case", case.text.as_bytes()).unwrap();
        for quote in log.faults.iter().flat_map(|fault| &fault.evidence) {
            assert!(case.text.contains(&quote.text), "{}", quote.text);
        }
    }
}
