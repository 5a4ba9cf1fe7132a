//! What may be passed to `triage`, and what comes back to be pasted.

use std::fs;

use tempfile::TempDir;

use super::{assert_mentions, copy_into, copy_of, finding, shell};
use crate::support::{command, recording, run};

#[test]
fn inputs_are_told_apart_by_content_in_any_order() {
    let folder = TempDir::new().unwrap();
    let (archive, log) = (folder.path().join("run.log"), folder.path().join("run.hrr"));
    copy_into("row_overrun.hrr", &archive);
    fs::copy(recording("gather_run_ahead.log"), &log).unwrap();
    for finding in [
        finding(&log, &[archive.to_str().unwrap()], "illegal_memory_access"),
        finding(folder.path(), &[], "illegal_memory_access"),
    ] {
        assert_eq!(finding["sources"], serde_json::json!([log, archive]));
    }
}

#[test]
fn several_archives_are_the_processes_of_one_job() {
    let faulty = recording("row_overrun.hrr");
    let twice = [faulty.to_str().unwrap(); 2];
    let finding = finding(
        &recording("vector_add.hrr"),
        &twice,
        "illegal_memory_access",
    );
    assert_mentions(&finding["notes"], "Of 2 processes");
}

#[test]
fn a_repaired_recording_still_counts_as_crashed() {
    let archive = copy_of("gather_tail_lost.hrr");
    run(command().arg("repair").arg(archive.path())).exits(0);
    assert_eq!(
        finding(archive.path(), &[], "replay_pass")["archive_complete"],
        "no"
    );
}

#[test]
fn suggested_commands_run_as_pasted_whatever_the_path() {
    let folder = TempDir::new().unwrap();
    let awkward = "-my run's $HOME; (1)";
    copy_into("row_overrun.hrr", &folder.path().join(awkward));
    let arguments = ["triage", "--format", "json", "--", awkward];
    let finding = run(command().current_dir(&folder).args(arguments))
        .exits(1)
        .json();
    let steps = finding["next_steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|step| step.as_str());
    let commands = Vec::from_iter(steps.filter(|step| step.starts_with("wavetrap ")));
    assert!(!commands.is_empty());
    for pasted in commands {
        shell(pasted, folder.path()).exits(0);
    }
}

#[test]
fn a_missing_line_end_is_noted_only_where_it_may_hide_a_fault() {
    let fault = "HIP error: invalid device function";
    for (text, status, is_noted) in [
        ("step 1\nMemory acc", 0, true),
        ("Done.", 0, false),
        (fault, 1, false),
    ] {
        let log = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&log, text).unwrap();
        let finding = run(command()
            .args(["triage", "--format", "json"])
            .arg(log.path()))
        .exits(status)
        .json();
        assert_eq!(
            finding["notes"].to_string().contains("cut off"),
            is_noted,
            "{text}"
        );
    }
}
