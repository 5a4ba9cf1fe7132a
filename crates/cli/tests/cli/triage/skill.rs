//! The Agent Skill's commands, run as it gives them.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use super::{contents, copy_into, shell};
use crate::support::recording;

const SKILL: &str = include_str!("../../../../../skills/wavetrap-triage/SKILL.md");

#[test]
fn the_front_matter_names_the_skill_after_its_folder() {
    let lines = Vec::from_iter(SKILL.lines().take(4));
    assert_eq!(
        [lines[0], lines[1], lines[3]],
        ["---", "name: wavetrap-triage", "---"]
    );
    let description = lines[2].strip_prefix("description: ").unwrap();
    assert!((1..=1024).contains(&description.len()) && !description.contains(": "));
}

#[test]
fn every_command_runs_changes_no_input_and_gives_the_keys_that_the_skill_reads() {
    let folder = TempDir::new().unwrap();
    copy_into("gather_run_ahead.hrr", &folder.path().join("run.hrr"));
    fs::copy(
        recording("gather_run_ahead.log"),
        folder.path().join("job.log"),
    )
    .unwrap();
    let before = contents(folder.path());
    let blocks = SKILL.split("```sh\n").skip(1);
    let commands =
        Vec::from_iter(blocks.flat_map(|block| block.lines().take_while(|line| *line != "```")));
    assert!(commands.len() >= 7);
    for command in commands {
        let run = shell(command, folder.path()).exits(command.contains(" triage ").into());
        if command.contains("--format json") {
            assert_has_the_keys(&run.json());
        }
    }
    let mut after = contents(folder.path());
    for report in ["finding.md", "finding.html"] {
        let text = after.remove(std::path::Path::new(report)).unwrap();
        assert!(String::from_utf8(text).unwrap().contains("0x7f4f527ffffc"));
    }
    assert!(after == before);
}

fn assert_has_the_keys(finding: &Value) {
    assert_eq!(finding["fault_class"], "illegal_memory_access");
    let table = SKILL.lines().skip_while(|line| *line != "| Key | Use |");
    let cells = table
        .take_while(|line| !line.is_empty())
        .filter_map(|row| row.split('|').nth(1));
    let keys = Vec::from_iter(cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)));
    assert!(!keys.is_empty());
    for key in keys {
        assert!(finding.get(key).is_some(), "{key}");
    }
}
