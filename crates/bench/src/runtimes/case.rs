//! One program under `wavetrap run`, and what must come of it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::runtime::Runtime;

const LIMIT_SECONDS: &str = "120";

#[derive(Clone)]
pub enum Expected {
    /// It finds its answers right and exits with 0, and there is no finding.
    Right,
    /// The same, and it is seen to launch kernels of its own.
    Computes,
    /// It prints this and exits with 0, and there is no finding.
    Prints(String),
    /// The first violation is of this kind, on this line of the source.
    Bug { kind: &'static str, line: u64 },
    /// The finding is of this class.
    Class(&'static str),
}

#[derive(Clone)]
pub struct Case {
    pub runtime: &'static Runtime,
    pub target: &'static str,
    pub name: String,
    pub expected: Expected,
    /// Arguments of `env`: any variables, then the program and its own.
    pub command: Vec<OsString>,
    /// Whether the runtime records the run, and what is judged is the triage of that recording.
    pub is_recorded: bool,
}

impl Case {
    pub fn title(&self) -> String {
        let manner = if self.is_recorded { "recorded " } else { "" };
        let (version, target) = (self.runtime.version, self.target);
        format!("{version:<6} {target} {manner}{}", self.name)
    }

    /// Runs it in `folder`, where it leaves its log, its report and any recording.
    pub fn check(&self, wavetrap: &Path, folder: &Path) -> Result<String> {
        let stem = Vec::from_iter(self.title().split_whitespace()).join("-");
        let [log, report, archive] =
            ["log", "json", "hrr"].map(|extension| folder.join(format!("{stem}.{extension}")));
        let output = File::create(&log)?;
        let start = |subcommand: &str| -> Result<Command> {
            let mut command = Command::new("timeout");
            command
                .args(["--kill-after=5", LIMIT_SECONDS])
                .arg(wavetrap);
            command
                .args([subcommand, "--format=json", "--output"])
                .arg(&report);
            // The runtimes and their clients keep caches at home.
            command.current_dir(folder).env("HOME", folder);
            command
                .stdout(output.try_clone()?)
                .stderr(output.try_clone()?);
            Ok(command)
        };
        let mut status = start("run")?.args(self.run_arguments(&archive)).status()?;
        if self.is_recorded {
            fs::remove_file(&report)?;
            status = start("triage")?.arg(&archive).status()?;
        }
        let judged = || {
            ensure!(report.exists(), "there is no report, and {status}");
            let finding = serde_json::from_slice(&fs::read(&report)?)?;
            self.expected
                .judge(status, &fs::read_to_string(&log)?, &finding)
        };
        judged().with_context(|| log.display().to_string())
    }

    fn run_arguments(&self, archive: &Path) -> Vec<OsString> {
        // Red zones would be recorded as part of stream-ordered buffers.
        let checks = if self.is_recorded { "none" } else { "memory" };
        let gpus = ["--gpu", self.target, "--gpu", self.target];
        let options = ["--hang-timeout=1", "--checks", checks, "env"];
        let mut arguments = Vec::from_iter(gpus.into_iter().chain(options).map(OsString::from));
        arguments.push(variable("LD_LIBRARY_PATH", &self.runtime.libraries()));
        arguments.extend(
            self.is_recorded
                .then(|| variable("HIP_HRR_CAPTURE_OUTPUT", archive)),
        );
        arguments.extend_from_slice(&self.command);
        arguments
    }
}

/// An argument of `env`.
pub fn variable(name: &str, path: &Path) -> OsString {
    format!("{name}={}", path.display()).into()
}

impl Expected {
    fn judge(&self, status: ExitStatus, output: &str, finding: &Value) -> Result<String> {
        let class = &finding["fault_class"];
        let is_clean = || {
            ensure!(class == "no_gpu_fault", "the finding is {class}");
            ensure!(status.success(), "{status}");
            Ok(())
        };
        match self {
            Self::Right | Self::Computes => {
                is_clean()?;
                let launches = &finding["kernels_launched"];
                ensure!(
                    launches != 0 || matches!(self, Self::Right),
                    "no launch was seen"
                );
                Ok(format!("right; kernels: {launches}"))
            }
            Self::Prints(text) => {
                is_clean()?;
                ensure!(output.contains(text), "it did not print {text:?}");
                Ok(format!("prints {text:?}"))
            }
            Self::Class(expected) => {
                ensure!(class == expected, "the finding is {class}");
                Ok((*expected).to_owned())
            }
            Self::Bug { kind, line } => {
                let first = &finding["violations"][0];
                let (found, at) = (&first["kind"], &first["source"]["line"]);
                ensure!(
                    found == kind && at == line,
                    "found {found} on line {at}, not {kind} on line {line}"
                );
                ensure!(!status.success(), "the run succeeded");
                Ok(format!("{kind} on line {line}"))
            }
        }
    }
}
