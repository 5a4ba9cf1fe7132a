//! The recordings that ROCm 7.14 wrote.

use std::path::PathBuf;

use serde_json::{Value, json};
use wavetrap_hrr::Archive;
use wavetrap_replay::{
    ArchitectureSource, Doubt, GapKind, Options, Report, StopReason, Suspicion, replay,
};

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../testdata/archives")
}

fn reports(archive: &str) -> Vec<Report> {
    let archive = Archive::open(folder().join(archive)).unwrap();
    let run = |process| replay(process, &Options::default(), &mut |_| {}).unwrap();
    archive.processes.iter().map(run).collect()
}

fn report(archive: &str) -> Report {
    reports(archive).remove(0)
}

fn labels_with(key: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(folder().join("expected.jsonl")).unwrap();
    let labels = text.lines().map(|line| line.parse::<Value>().unwrap());
    let labels: Vec<_> = labels.filter(|label| !label[key].is_null()).collect();
    assert!(!labels.is_empty());
    labels
}

#[test]
fn clean_programs_replay_byte_for_byte() {
    for label in labels_with("d2h_pass") {
        let report = report(label["archive"].as_str().unwrap());
        assert_eq!(report.comparisons.exact, label["d2h_pass"], "{report:#?}");
        assert_eq!(report.comparisons.attempted(), label["d2h_pass"]);
        assert!(
            report.violations.is_empty() && report.stop.is_none(),
            "{report:#?}"
        );
        assert!(
            report.gaps.is_empty() && report.unsupported.is_empty(),
            "{report:#?}"
        );
        assert!(
            report
                .leads
                .iter()
                .all(|lead| lead.doubt == Doubt::GridReading)
        );
    }
}

#[test]
fn planted_bugs_are_found_where_the_labels_say() {
    for label in labels_with("violation") {
        let reports = reports(label["archive"].as_str().unwrap());
        let first = reports.iter().find_map(|report| report.violations.first());
        let first = first.unwrap_or_else(|| panic!("{label}: {reports:#?}"));
        assert_eq!(first.call.seq, label["failing_event_seq"]);
        assert_eq!(first.launch.kernel, label["kernel_name"]);
        let mut found = serde_json::to_value(&first.violation).unwrap();
        found["source_line"] = json!(first.violation.source.as_ref().map(|source| source.line));
        for (key, value) in label["violation"].as_object().unwrap() {
            assert_eq!(found[key], *value, "{key} of {label}");
        }
    }
}

#[test]
fn recordings_that_lost_the_faulting_launch_accuse_nobody() {
    for (archive, checks) in [
        ("gather_tail_lost.hrr", 11),
        ("gather_blocking.hrr", 2),
        ("gather_empty.hrr", 0),
    ] {
        let report = report(archive);
        assert!(
            report.violations.is_empty() && report.leads.is_empty(),
            "{report:#?}"
        );
        assert_eq!(report.comparisons.exact, checks, "{archive}");
    }
}

#[test]
fn a_lost_symbol_copy_makes_a_lead_of_the_mismatch() {
    let report = report("symbol_copy.hrr");
    assert_eq!(
        (report.comparisons.failed, report.comparisons.unverifiable),
        (0, 1)
    );
    assert!(matches!(report.leads[0].suspicion, Suspicion::Mismatch(_)));
    assert!(report.leads[0].reason.contains("hipMemcpyToSymbol"));
    assert_eq!(report.gaps[0].kind, GapKind::LostData);
}

#[test]
fn a_fault_stops_the_replay_and_the_totals_still_cover_everything() {
    let report = report("gather_run_ahead.hrr");
    let stop = report.stop.unwrap();
    assert_eq!((stop.call.seq, stop.reason), (46, StopReason::Fault));
    assert_eq!(
        (report.launches_run, report.violations[0].launch.number),
        (13, 13)
    );
    assert!(report.totals.launches > 13);
    assert_eq!(report.totals.kernel_names.len(), 2);
    let architecture = report.architecture.unwrap();
    assert_eq!(
        (&*architecture.name, architecture.source),
        ("gfx942", ArchitectureSource::CodeObjects)
    );
}

#[test]
fn a_failed_call_leaves_its_error_code() {
    let codes = |archive| -> Vec<_> {
        report(archive)
            .error_traces
            .iter()
            .map(|t| t.code)
            .collect()
    };
    assert_eq!(codes("gather_error_return.hrr"), [700]);
    assert_eq!(codes("vector_add.hrr"), [0; 0]);
}

#[test]
fn a_splice_is_reported_beside_an_earlier_fault() {
    assert_eq!(report("same_folder.hrr").totals.spliced_at, Some(94));
}

#[test]
fn a_replay_ends_at_a_splice() {
    let archive = Archive::open(folder().join("same_folder.hrr")).unwrap();
    let options = Options {
        kernel_filter: Some("relax".into()),
        ..Options::default()
    };
    let report = replay(&archive.processes[0], &options, &mut |_| {}).unwrap();
    assert!(report.violations.is_empty() && report.leads.is_empty());
    let stop = report.stop.unwrap();
    assert_eq!((stop.call.seq, stop.reason), (94, StopReason::Spliced));
}

#[test]
fn progress_names_each_kernel_and_ends_at_the_last_event() {
    let archive = Archive::open(folder().join("pipeline.hrr")).unwrap();
    let (mut kernels, mut last) = (Vec::new(), (0, 0, 0));
    let report = replay(
        &archive.processes[0],
        &Options::default(),
        &mut |progress| {
            kernels.extend(progress.kernel.map(str::to_owned));
            last = (progress.events, progress.total_events, progress.launches);
        },
    );
    let totals = report.unwrap().totals;
    assert_eq!(kernels, totals.kernel_names);
    assert_eq!(last, (totals.events, totals.events, 3));
}
