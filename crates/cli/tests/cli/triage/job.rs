//! The inputs of one `triage`, and what to check in its finding.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Run, command, run};

pub struct Job {
    pub folder: TempDir,
    pub inputs: Vec<PathBuf>,
}

impl Job {
    pub fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            inputs: Vec::new(),
        }
    }

    /// Adds a log, named after its place among the inputs.
    pub fn log(self, text: impl AsRef<[u8]>) -> Self {
        let path = self
            .folder
            .path()
            .join(format!("{}.log", self.inputs.len()));
        fs::write(&path, text).unwrap();
        self.with(path)
    }

    pub fn with(mut self, input: impl Into<PathBuf>) -> Self {
        self.inputs.push(input.into());
        self
    }

    pub fn run(&self, options: &[&str]) -> Run {
        run(command().arg("triage").args(&self.inputs).args(options))
    }

    /// The finding, once the exit status fits it and the reverse order of inputs gives the same.
    #[track_caller]
    pub fn finding(&self) -> Value {
        let forward = self.run(&["--format=json"]);
        assert_eq!(forward.stderr, "");
        if self.inputs.len() > 1 {
            let backward = run(command()
                .args(["triage", "--format=json"])
                .args(self.inputs.iter().rev()));
            assert_eq!(forward.stdout, backward.stdout);
        }
        let finding = forward.json();
        forward.exits(match finding["outcome"].as_str().unwrap() {
            "PASS" => 0,
            "UNKNOWN" | "UNREADABLE" => 2,
            _ => 1,
        });
        finding
    }
}

/// ROCr's line.
pub fn page_fault(page: u64, reason: &str) -> String {
    format!(
        "Memory access fault by GPU node-2 (Agent handle: 0x55a197628600) on address {page:#x}. Reason: {reason}.\n"
    )
}

#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(actual.get(key), Some(value), "{key} in {actual}");
    }
}
