//! ROCr, HIP, the debug agent, OpenMP offload and ROCm's tools.

use crate::blocks;

messages! {
    "offload.page_fault" ["emory access fault"] IllegalMemoryAccess Report PAGE_FAULT
        r"(?i)memory access fault by GPU (?<node>\d+) \(agent \S+\) at virtual address (?<address>0x[[:xdigit:]]+|\(nil\))\. Reasons: (?<reason>.*)"
        until r"Reasons: (?:Unknown|\w+ \w+)|by GPU node-";
    // An address counts only when something ends it, or it is a whole page: a cut line has half of one.
    "rocr.page_fault" ["emory access fault"] IllegalMemoryAccess Report PAGE_FAULT
        r"Memory access fault by GPU(?: node-(?<node>\d+))?(?:.*?on address (?<address>0x[[:xdigit:]]+\b|\(nil\))(?:\s*[.(]| Reason))?(?:.*?Reason: (?<reason>[^.]+))?"
        unless r#"node-%|by GPU["']"#
        until r"on address (?:0x[[:xdigit:]]+|\(nil\))\s*(?:\([^)]*\))?\. Reason: (?:Unknown|[^.]+(?:\.|privilege|only page))";
    "rocr.hw_exception" ["HW Exception"] Hang Broadcast RESET_SEEN
        r"HW Exception by GPU node-(?<node>\d+)(?:.*?reason\s*:\s*(?<reason>GPU Hang|ECC))?"
        until r"reason\s*:\s*(?:GPU Hang|ECC)";
    // Node 0 is always a CPU.
    "rocr.memory_in_use" ["Memory critical error"] RuntimeAbort Echo FAILED_FREE
        r"Memory critical error by agent node-(?:0\b|(?<node>\d+))";
    "hip.fault_bracket" ["faulting addr", "Memory Fault Error"] IllegalMemoryAccess Bracket PAGE_FAULT
        r"(?:host: (?<host>[^,\s]+), )?(?:GPU index: (?<device>\d+), )?faulting addr: (?<address>0x[[:xdigit:]]+)[,\]](?: kernel: (?<bracketed>.*))?"
        until r"faulting addr: 0x[[:xdigit:]]+, kernel: (?:[^\[\]]|\[[^\]]*\])*\]";
    "hip.memory_fault" ["Memory Fault Error"] IllegalMemoryAccess Echo BAD_ACCESS
        r"Memory Fault Error";
    "hip.hw_exception" ["HW Exception"] Hang Broadcast RESET_SEEN
        r"HW Exception Error";
    "hip.memory_error" ["GPU Memory Error"] RuntimeAbort Echo FAILED_FREE
        r"GPU Memory Error\s*$";
    "hip.queue_error" ["borting with"] RuntimeAbort Queue NO_CAUSE
        r"[Aa]borting with (?:error\s*:\s*(?<status>HSA_STATUS_\w+(?:: A generic error)?)|status: (?<status_code>0x[[:xdigit:]]+))(?:.*?\[(?:host: (?<host>[^,\s]+), )?GPU index: (?<device>\d+), kernel: (?<bracketed>.*))?"
        until r"status: 0x|HSA_STATUS_\w+:.*[Cc]ode:\s*0x[[:xdigit:]]+[^\[]*(?:$|\[(?:[^\[\]]|\[[^\]]*\])*\])";
    "rocr.queue_inactivated" ["due to async error"] RuntimeAbort Queue NO_CAUSE
        r"Queue at 0x\S+ inactivated due to async error:\s*(?<status>HSA_STATUS_\w+)?"
        until r"HSA_STATUS_\w+";
    "rocr.queue_error" ["HSA_STATUS_ERROR"] RuntimeAbort Queue NO_CAUSE
        r"(?i:queue (?:0x\S+ )?error|fatal error in queue|error in queue).*?(?<status>HSA_STATUS_ERROR\w*)";
    "agent.memory_fault" ["MEMORY_FAULT_EVENT"] IllegalMemoryAccess Report PAGE_FAULT
        r"System event \(HSA_AMD_GPU_MEMORY_FAULT_EVENT(?:: (?<reason>[^)]*))?"
        then blocks::faulting_page;
    "agent.wave" ["stopped, reason"] RuntimeAbort Wave NO_CAUSE
        r"wave_\d+: pc=0x[[:xdigit:]]+ (?:\(kernel_code_entry=0x[[:xdigit:]]+ <(?<kernel>.*)>(?:, kernargs=(?<kernarg>0x[[:xdigit:]]+))?\) )?.*?\(stopped, reason: (?<status>[\w|]*(?:VIOLATION|ASSERT_TRAP|ILLEGAL_INSTRUCTION|ADDRESS_ERROR))";
    "agent.disassembly" ["Disassembly for function"] RuntimeAbort Aftermath NO_CAUSE
        r"Disassembly for function (?<kernel>.+):\s*$"
        until r":\s*$" then blocks::disassembled_wave;
    // These statuses come from a queue. The others are also what plain calls return.
    "rocr.queue_status" ["HSA_STATUS_ERROR"] RuntimeAbort Call NO_CAUSE
        r"(?<status>HSA_STATUS_ERROR_(?:MEMORY_APERTURE_VIOLATION|MEMORY_FAULT|EXCEPTION|ILLEGAL_INSTRUCTION|INVALID_ISA))\b";
    "rocr.no_device" ["/dev/kfd", "hsa api call failure", "ROCk module is NOT", "hsa_init"] RuntimeAbort Call NO_DEVICE
        r"Unable to open /dev/kfd|hsa api call failure at|ROCk module is NOT l|hsa_init\S* (?i:failed)";
    "rocr.failed_call" ["HSA_STATUS_ERROR"] RuntimeAbort Call FAILED_CALL
        r"HSA_STATUS_ERROR\w*: [A-Z]|(?i:fail|error:? |returned).*HSA_STATUS_ERROR";

    "hip.packet_dump" ["VGPU="] RuntimeAbort Dump NO_CAUSE
        r"VGPU=\S+ SWq=" then blocks::packet;
    "hip.kernel_name" ["Kernel Name: "] RuntimeAbort Dump NO_CAUSE
        r"Kernel Name: (?<kernel>.+)" then blocks::named_packet;
    "hip.packet_tail" ["kernarg_address=0x0x"] RuntimeAbort Aftermath NO_CAUSE
        r"kernarg_address=0x(?<kernarg>0x[[:xdigit:]]+)" then blocks::packet_tail;
    "hip.no_packet" ["VGPU("] RuntimeAbort Aftermath NO_CAUSE
        r"VGPU\(0x[[:xdigit:]]+\) (?:Queue\(|hang analysis)";
    "rocr.core_dump" ["GPU core"] RuntimeAbort Aftermath CORE_DUMP
        r"GPU core dump (?:created|failed|skipped)|Failed to create GPU coredump|GPU coredump: ";
    "rocr.core_file" ["Failed to allocate file", "segment data to pipe"] NoGpuFault Echo CORE_DUMP
        r"Failed to allocate file: |Failed to write segment data to pipe";

    "hip.assertion" ["ssertion"] DeviceAssert Assertion ASSERTION
        r"Device-side assertion [`'].*|block: \[\d+,\s*\d+,\s*\d+\], thread: \[\d+,\s*\d+,\s*\d+\] Assertion"
        unless r"`%s'";
    "hip.no_code_object" ["find code object", "Cannot find CO", "Missing CO for", "No compatible code obj"] MissingCodeObject Call NO_CODE
        r"Unable to find code object for all current devices|Cannot find CO in the bundle|Missing CO for these ISAs|No compatible code objects found";
    "hip.no_symbol" ["Cannot find Symbol"] MissingCodeObject Call NO_CODE
        r"Cannot find Symbol";
    "hip.module" ["Module not initialized", "Cannot create GlobalVar"] RuntimeAbort Call FAILED_CALL
        r#"(?:\.cpp\s*:.*|^|")Module not initialized|Cannot create GlobalVar Obj"#;
    "hip.no_hostcall" ["hostcall not supported"] RuntimeAbort Queue NO_HOSTCALL
        r"atomics not enabled, hostcall not supported" then blocks::refused_launch;
    "hip.dispatch_failed" ["AQL dispatch failed"] RuntimeAbort Queue FAILED_CALL
        r"AQL dispatch failed" then blocks::refused_launch;
    "hip.launch_bounds" ["than launch bounds"] RuntimeAbort Call BAD_LAUNCH
        r"Launch params \(\d.* larger than launch bounds";
    // A trace also shows the errors that callers expect and handle. These two kinds never are.
    "trace.sticky_error" ["ErrorIllegalAddress", "hipErrorAssert", "ErrorECCNot", "ErrorLaunch"] RuntimeAbort Echo FAILED_CALL
        r"Returned (?<error>hipError(?:IllegalAddress|Assert|ECCNotCorrectable|LaunchFailure|LaunchTimeOut))";
    "trace.failed_launch" ["Kernel: Returned hipErr"] RuntimeAbort Echo FAILED_CALL
        r"LaunchKernel: Returned (?<error>hipError\w+)";

    "profiler.fatal" ["rocprofiler", "Could not find agent", "HSA Queue is not", "aqlprofile API"] RuntimeAbort Call PROFILER
        r"Could not find agent - \d|HSA Queue is not initialized|Found \d+ rocprofiler agents and \d+ HSA agents|aqlprofile API table load failed|\bF\d{4,8} [\d:.]+ .*rocprofiler";
    "rocm.host_crash" ["segfault at"] RuntimeAbort Call LIBRARY_CRASH
        r"segfault at [[:xdigit:]]+ ip .* in lib(?:amdhip|amd_comgr|hsa-|hsakmt|hip|roc[a-jl-z]|rccl|MIOpen)";
    "rocm.host_assertion" ["ssertion", "Guarantee"] RuntimeAbort Call HOST_ASSERTION
        r"(?i:rocm|rocr|rocclr|\bclr/|hipamd|\bhsa|\bamd::|\bhip::|\bhip_\w+\.cpp|roc(?:blas|fft|sparse|solver|rand|prof|tracer)|hipblas|miopen|tensile|rccl|comgr).*Assertion [`'].*failed|\.[ch]pp\s*:\s*\d+\s*:.*Guarantee";
}
