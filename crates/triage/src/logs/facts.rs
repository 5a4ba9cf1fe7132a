//! The keys of a finding that are read off logs.

use wavetrap_finding::{
    Address, Consequence, Dimensions, Evidence, FaultClass, Finding, Group, Position, Scene,
};
use wavetrap_logs::{Environment, Fault, Playback, Quote};

use super::{Logs, trace};
use crate::first_few;

impl Logs {
    /// What the logs say alone, less what [`Logs::add_setting`] adds.
    pub fn finding(&self) -> Finding {
        let decision = &self.decision;
        let mut finding = match &decision.cause {
            Some(cause) => explain(cause),
            None => no_fault(),
        };
        if let Some(logged) = self.fault() {
            locate(&mut finding, logged.fault);
            name_call(&mut finding, logged.fault, &decision.consequences);
            finding.leads = trace::leads(&decision.launches, logged.fault);
        }
        let last_launches =
            &decision.launches[decision.launches.len().saturating_sub(Scene::LAUNCHES)..];
        finding.scene.launches = last_launches.iter().map(trace::past_launch).collect();
        finding.consequences = decision.consequences.iter().map(consequence).collect();
        if decision
            .groups
            .iter()
            .any(|group| group.logs > 1 || group.fault.ranks.len() > 1)
            || (self.sources.len() > 1 && decision.groups.len() > 1)
        {
            finding.groups = decision.groups.iter().map(group).collect();
        }
        if decision.cause.is_none() {
            let lines = decision
                .remarks
                .iter()
                .filter_map(|remark| remark.evidence.first());
            finding.evidence.extend(lines.map(evidence));
            let steps = decision
                .remarks
                .iter()
                .flat_map(|remark| remark.explanation.next_steps);
            finding
                .next_steps
                .splice(..0, steps.map(|&step| step.to_owned()));
        }
        finding
    }

    /// Adds what the logs say whatever the verdict: versions, totals, and what bears on reading them.
    pub fn add_setting(&self, finding: &mut Finding) {
        add_environment(finding, &self.decision.environment);
        add_playback(finding, &self.decision.playback);
        finding
            .notes
            .extend(first_few(self.decision.remarks.iter().map(remark)));
        finding
            .notes
            .extend(first_few(self.cut_off.iter().cloned()));
        finding.sources.splice(..0, self.sources.iter().cloned());
    }
}

fn no_fault() -> Finding {
    Finding {
        fault_class: FaultClass::NoGpuFault,
        meaning: Some(
            "No line reports a GPU fault. That does not mean that the run succeeded: the runtime prints \
             faults on stderr and the driver in the kernel log, and either may be missing here."
                .to_owned(),
        ),
        next_steps: vec![
            "If the run failed, add its stderr from every rank, and `sudo dmesg -T > dmesg.log` from its machine."
                .to_owned(),
        ],
        ..Finding::default()
    }
}

fn explain(cause: &Fault) -> Finding {
    let explanation = &cause.explanation;
    let meaning = format!("{} {}", explanation.means, explanation.does_not_mean);
    Finding {
        fault_class: cause.class,
        meaning: Some(meaning.trim().to_owned()),
        owner: explanation.owner,
        evidence: cause.evidence.iter().map(evidence).collect(),
        notes: cause.notes.clone(),
        next_steps: explanation
            .next_steps
            .iter()
            .map(|&step| step.to_owned())
            .collect(),
        ..Finding::default()
    }
}

fn locate(finding: &mut Finding, cause: &Fault) {
    let details = cause.details.clone();
    if let Some(kernel) = &details.kernel {
        finding.name_kernel(kernel);
    }
    finding.fault_address = details.address.map(Address);
    finding.fault_reason = details.reason;
    finding.gpu_node = details.node.map(|node| node.to_string());
    finding.access = details.access;
    finding.rank = details.rank;
    finding.host = details.host;
    finding.kernarg_address = details.kernarg_address.map(Address);
    finding.grid = details.grid.map(Dimensions);
    finding.workgroup = details.workgroup.map(Dimensions);
    finding.failing_event_seq = details.event_seq;
}

/// `hrr-playback` names the failing call on a line of its own, after the runtime's.
fn name_call(finding: &mut Finding, cause: &Fault, consequences: &[Fault]) {
    let log = |fault: &Fault| fault.evidence.first().map(|line| line.source.clone());
    let later = consequences.iter().filter(|fault| log(fault) == log(cause));
    let mut details = std::iter::once(cause)
        .chain(later)
        .map(|fault| &fault.details);
    if let Some(call) = details.find(|details| details.api.is_some()) {
        finding.failing_call_index = call.call_index;
        finding.failing_thread = call.thread;
        finding.failing_api = call.api.clone();
    }
}

fn evidence(quote: &Quote) -> Evidence {
    Evidence {
        source: quote.source.clone(),
        position: Some(Position::Line(quote.line)),
        text: quote.text.clone(),
        before: quote.before.clone(),
        after: quote.after.clone(),
    }
}

fn consequence(fault: &Fault) -> Consequence {
    Consequence {
        fault_class: fault.class,
        count: fault.count,
        ranks: fault.ranks.iter().copied().collect(),
        evidence: fault.evidence.first().map(evidence),
    }
}

fn group(group: &wavetrap_logs::Group) -> Group {
    let fault = &group.fault;
    let kernel = fault
        .details
        .kernel
        .as_ref()
        .map(|kernel| format!(" in {kernel}"));
    Group {
        fault_class: fault.class,
        signature: format!("{}{}", fault.message, kernel.unwrap_or_default()),
        count: group.logs.max(fault.ranks.len() as u64),
        ranks: fault.ranks.iter().copied().collect(),
        sources: group.sources.iter().cloned().collect(),
    }
}

fn remark(remark: &Fault) -> String {
    let place = remark
        .evidence
        .first()
        .map(|line| format!("{}:{}: ", line.source, line.line));
    let explanation = &remark.explanation;
    let note = format!(
        "{}{} {}",
        place.unwrap_or_default(),
        explanation.means,
        explanation.does_not_mean
    );
    note.trim_end().to_owned()
}

fn add_environment(finding: &mut Finding, environment: &Environment) {
    let list = |items: &std::collections::BTreeSet<String>| {
        Vec::from_iter(items.iter().map(String::as_str)).join(", ")
    };
    for (&component, versions) in &environment.versions {
        finding
            .versions
            .entry(component.to_owned())
            .or_insert_with(|| list(versions));
    }
    let gpu = match [list(&environment.gpus), list(&environment.architectures)] {
        [one, other] | [other, one] if other.is_empty() => one,
        [models, architectures] => format!("{models} ({architectures})"),
    };
    if !gpu.is_empty() {
        finding.gpu = Some(gpu);
    }
}

/// What wavetrap counted itself stands, and the totals of two replays are never mixed.
fn add_playback(finding: &mut Finding, playback: &Playback) {
    let playback = playback.clone();
    if finding.kernels_launched.is_none() {
        finding.kernels_launched = playback.kernels_launched;
        finding.last_progress_kernel = playback.last_progress_kernel;
        finding.d2h_pass = playback.d2h_pass;
        finding.d2h_exact = playback.d2h_exact;
        finding.d2h_fail = playback.d2h_fail;
        finding.d2h_attempted = playback.d2h_attempted;
    }
    if finding.archive_events.is_none() {
        finding.archive_events = playback.archive_events;
        finding.archive_kernels = playback.archive_kernels;
        finding.archive_kernel_names = playback.archive_kernel_names.into_iter().collect();
        finding.archive_complete = playback.archive_complete;
        finding.archive_format_version = playback.archive_format_version;
    }
    finding.last_event_kernel = playback.last_event_kernel;
    finding.replay_signal = playback.replay_signal;
    finding.suballoc_oob_count = playback.suballoc_oob_count;
    finding.suballoc_oob_args = playback.suballoc_oob_args.into_iter().collect();
    finding.reader_format_version = playback.reader_format_version;
    finding.capture_hip_so = playback.capture_hip_so;
}
