//! What may be passed to `triage`, and what comes back to be pasted.

use std::env;
use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{assert_mentions, copy_into, copy_of, finding, triage};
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
        assert_eq!(finding["sources"], serde_json::json!([archive]));
        assert_mentions(&finding["notes"], "run.hrr was not read");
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
fn inputs_with_no_recording_are_an_error_that_names_the_cause() {
    let empty = TempDir::new().unwrap();
    for (input, cause) in [
        (recording("gather_empty.log"), "logs cannot be triaged yet"),
        ("-".into(), "logs cannot be triaged yet"),
        (empty.path().into(), "not an HRR recording"),
        (empty.path().join("absent"), "No such file"),
    ] {
        let run = triage(&input, &[]).exits(2);
        assert!(
            run.stderr.contains(input.to_str().unwrap()) && run.stderr.contains(cause),
            "{}",
            run.stderr
        );
        assert_eq!(run.stdout, "");
    }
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
    let bin = Path::new(env!("CARGO_BIN_EXE_wavetrap")).parent().unwrap();
    let path = format!("{}:{}", bin.display(), env::var("PATH").unwrap());
    for pasted in commands {
        run(Command::new("sh")
            .args(["-c", pasted])
            .current_dir(&folder)
            .env("PATH", &path))
        .exits(0);
    }
}
