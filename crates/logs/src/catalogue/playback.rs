//! AMD's `hrr-playback` and its runner. Its totals are in `playback.rs` of the crate's root.

messages! {
    "hrr.version" ["[HRR"] ArchiveVersionMismatch Report ARCHIVE_VERSION
        r"\[HRR\] Version mismatch";
    "hrr.unreadable" ["[HRR"] Inconclusive Report ARCHIVE_UNREADABLE
        r"\[HRR\] (?:Cannot open |Bad magic |.* too short \(missing file header|Archive root .* contains multiple process)";
    "hrr.no_gpu" ["[HRR"] RuntimeAbort Report REPLAY_SETUP
        r"\[HRR\] No GPU devices found";
    "hrr.watchdog" ["[HRR"] Hang Report REPLAY_HANG
        r#"\[HRR\]\[WATCHDOG\] GPU sync did not complete(?:.*kernel #\d+ "(?<kernel>.*)" \(seq=(?<seq>\d+))?"#;
    "hrr.kernel_error" ["[HRR"] ReplayFatalApi Queue REPLAY_CALL
        r"\[HRR\] GPU error after '(?<kernel>.*)': (?<code>\d+) \((?<error>[^)]*)";
    "hrr.launch_error" ["[HRR"] ReplayFatalApi Queue REPLAY_CALL
        r"\[HRR\] Kernel '(?<kernel>.*)' launch error: (?<code>\d+) \((?<error>[^)]*)";
    "hrr.no_kernel" ["[HRR"] ReplayFatalApi Queue REPLAY_SETUP
        r"\[HRR\] Kernel '(?<kernel>.*)' not found in any loaded module";
    "hrr.failed_call" ["[HRR"] ReplayFatalApi Call REPLAY_CALL
        r"\[HRR\] (?:Fatal|Error): (?:GPU error after )?T(?<thread>\d+) Event (?<index>\d+) \((?<api>\w+)\)(?:(?: returned|:) (?<code>\d+) \((?<error>[^)]*))?";
    "hrr.failed_sync" ["[HRR"] ReplayFatalApi Echo REPLAY_CALL
        r"\[HRR\] (?:Fatal: )?hip\w+Synchronize (?:error|after pass failed:) (?<code>\d+) \((?<error>[^)]*)";
    "hrr.failed_load" ["[HRR"] ReplayFatalApi Call REPLAY_SETUP
        r"\[HRR\] Failed to load code object .*: (?<code>\d+) \((?<error>[^)]*)";
    "hrr.fatal" ["[HRR"] ReplayFatalApi Echo REPLAY_CALL
        r"\[HRR\] Fatal: (?<error>.*)";
    "hrr.no_memory" ["[HRR"] ReplayOom Call REPLAY_MEMORY
        r"\[HRR\].*(?:(?i:out of memory)|hipErrorOutOfMemory)" unless r"(?i)retry|fall(?:ing)? back|not placed at";
    "hrr.failed_events" ["[HRR"] ReplayFatalApi Echo REPLAY_CALL
        r"\[HRR\] (?:Events failed|Code objects)\s*: [1-9]";
    "hrr.mismatch" ["[HRR"] NanInfDivergence Report REPLAY_MISMATCH
        r"\[HRR\] .*D2H FAIL seq=(?<seq>\d+)";
    "hrr.unchecked" ["[HRR"] NanInfDivergence Call REPLAY_UNCHECKED
        r"\[HRR\] D2H validate FAIL";
    "hrr.diverged" ["[HRR"] NanInfDivergence Echo REPLAY_MISMATCH
        r"\[HRR\] (?:replay DIVERGED at recorded event seq (?<seq>\d+)|Replay stopped: data divergence)";
    "hrr.failed_checks" ["[HRR"] NanInfDivergence Echo REPLAY_MISMATCH
        r"\[HRR\] D2H checks\s*:.* [1-9]\d* fail|\[HRR progress\].* d2h_fail=[1-9]";
    "hrr.aborted" ["[HRR"] ReplayAborted Echo REPLAY_ENDED
        r"\[HRR\] Replay aborted";
    "hrr.fail" ["[HRR"] Inconclusive Echo REPLAY_ENDED
        r"\[HRR\] (?:FAIL\b|ERROR: \d+ D2H validation)";
    "hrr.pass" ["[HRR"] ReplayPass Report REPLAY_PASS
        r"\[HRR\] PASS\b";
    "hrr.torn" ["[HRR"] NoGpuFault Echo ARCHIVE_TORN
        r"\[HRR\] (?:Truncated event|Torn trailing|Implausible payload|Recovered \d+ events before|Archive has no clean|Ignored \d+ records|Clean-shutdown trailer)|\[HRR capture\] Capture stopped";
    "hrr.stray_pointer" ["[HRR"] NoGpuFault Echo STRAY_POINTER
        r"\[HRR\] (?:region OOB|SUBALLOC OOB|.* is in no known allocation .* passing null)";
    "hrr.unfaithful" ["[HRR"] NoGpuFault Echo REPLAY_UNFAITHFUL
        r"\[HRR\] (?:.*payload too small|H2D blob \w+ not found|H2D dst \w+ not mapped|Placement: .* not placed|NOOP playback handler|.*NOT REPLAYABLE)";
    "runner.timeout" ["[triage] replay"] Hang Echo REPLAY_HANG
        r"\[triage\] replay timed out";
    "runner.signal" ["[triage] replay"] ReplayCrashed Echo REPLAY_ENDED
        r"\[triage\] replay killed by signal";
}
