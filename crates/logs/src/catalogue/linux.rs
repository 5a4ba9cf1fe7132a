//! The kernel log: amdgpu, KFD, and the host's own complaints.

use crate::record;

messages! {
    "amdgpu.page_fault" ["page fault (src_id"] IllegalMemoryAccess Record DRIVER_PAGE_FAULT
        r"page fault \(src_id:\d" then record::read;
    "amdgpu.vm_fault" ["GPU fault detected"] IllegalMemoryAccess Record DRIVER_PAGE_FAULT
        r"GPU fault detected: \d+ 0x" then record::read;
    "amdgpu.faulting_page" ["in page starting at"] IllegalMemoryAccess Driver DRIVER_PAGE_FAULT
        r"in page starting at address (?<address>0x[[:xdigit:]]{16})" then record::read_headless;
    "amdgpu.fault_status" ["PROTECTION_FAULT_STATUS"] IllegalMemoryAccess Driver DRIVER_PAGE_FAULT
        r"VM_L2_PROTECTION_FAULT_STATUS(?:_LO32)?:\s*0x[[:xdigit:]]{8}" then record::read_headless;

    "amdgpu.ras" ["uncorrectable hardware err"] HardwareError Driver UNCORRECTABLE
        r"uncorrectable hardware error\s*\(ERREVENT|\b[1-9]\d* (?:new )?uncorrectable hardware errors";
    "amdgpu.poison" ["poison is consumed", "oison consumption"] HardwareError Driver UNCORRECTABLE
        r"poison is consumed by client|RAS poison consumption";
    "amdgpu.lost" ["lost from bus"] HardwareError Driver DEVICE_LOST
        r"device lost from bus";
    "amdgpu.ras_reset" ["GPU reset"] HardwareError Driver UNCORRECTABLE
        r"GPU reset begin!\. Source: 2\b";
    "kfd.illegal_instruction" ["sq_intr: error"] IllegalInstruction Driver BAD_INSTRUCTION
        r"sq_intr: error.*type 1\b";
    "kfd.memory_violation" ["sq_intr: error"] IllegalMemoryAccess Driver BAD_ACCESS
        r"sq_intr: error.*type 2\b";
    "kfd.parity" ["sq_intr: error"] HardwareError Driver UNCORRECTABLE
        r"sq_intr: error.*type [03]\b";

    "amdgpu.ring_timeout" ["timeout, signaled", "timeout, but soft", "timeout, last signaled"] Hang Driver RING_TIMEOUT
        r"ring \S+ timeout, ";
    "amdgpu.mes" ["failed to respon", "queue from MES", "unrecoverable state"] Hang Driver SCHEDULER
        r"MES(?:\([\d,\s]+\))? failed to respon|failed to remove hardware queue from MES|MES might be in unrecoverable state";
    "kfd.preemption" ["qcm fence wait", "unrecoverable state", "ueue preemption"] Hang Driver SCHEDULER
        r"qcm fence wait loop timeout|cp might be in an unrecoverable state|[Qq]ueue preemption (?:time out|failed)";
    "amdgpu.reset" ["GPU reset"] Hang Driver RESET
        r"GPU reset begin!";
    "amdgpu.after_reset" ["GPU reset"] Hang Echo RESET
        r"GPU reset\(\d+\) (?:succeeded|failed)|GPU reset succeeded, trying|VRAM is lost due to GPU reset";

    "kfd.eviction" ["Failed to evict", "Failed to quiesce", "queue evicted"] NoGpuFault Driver EVICTION
        r"Failed to evict (?:process )?queue|Failed to quiesce KFD|Freeing queue vital buffer";
    "amdgpu.corrected" [" correctable hardware err", "severity: corrected"] NoGpuFault Driver CORRECTED
        r"\b[1-9]\d* (?:new )?correctable hardware errors|severity: corrected";
    "kfd.oversubscribed" ["getting oversubscribed"] NoGpuFault Driver ADVICE
        r"Runlist is getting oversubscribed";
    "amdgpu.bad_command" ["Illegal opcode in"] NoGpuFault Driver BAD_COMMAND
        r"Illegal opcode in command stream";
    "linux.oom_kill" ["Killed process", "oom_kill", "oom-kill", "Of Memory"] NoGpuFault Driver HOST_MEMORY
        r"of memory: Killed process|oom[_-]kill(?:er|:| event)|tasks? [\d,-]+: Out Of Memory";
}
