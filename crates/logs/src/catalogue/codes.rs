//! The codes that messages carry: page-fault reasons, queue statuses and HIP errors.

use wavetrap_finding::FaultClass;

use super::meanings;
use crate::Explanation;

/// One row.
pub(crate) struct Code {
    pub name: &'static str,
    number: Option<u64>,
    pub spellings: &'static [&'static str],
    pub class: FaultClass,
    pub explanation: &'static Explanation,
}

macro_rules! codes {
    ($($name:literal $(= $number:literal)? [$($spelling:literal),*] $class:ident $explanation:ident;)*) => {
        &[$(Code {
            name: $name,
            number: messages!(@option $($number)?),
            spellings: &[$($spelling),*],
            class: FaultClass::$class,
            explanation: &meanings::$explanation,
        }),*]
    };
}

/// Why a page faulted, in the words of ROCr, the debug agent and OpenMP. The first that applies.
pub(crate) static REASONS: &[Code] = codes! {
    "reason.not_present" ["not present"] IllegalMemoryAccess PAGE_FAULT;
    "reason.read_only" ["read-only", "read only", "Write access"] ReadOnlyPageFault FAULTED_WRITE;
    "reason.no_execute" ["marked NX", "non-executable"] IllegalMemoryAccess BAD_JUMP;
    "reason.host_only" ["Host access only", "host only"] IllegalMemoryAccess PAGE_FAULT;
    "reason.ecc" ["ECC"] HardwareError UNCORRECTABLE;
    "reason.hang" ["hang recovery", "GPU Hang"] Hang RESET_SEEN;
    "reason.unknown" ["Unknown"] IllegalMemoryAccess UNFLAGGED_PAGE_FAULT;
};

/// Why a queue or a wave stopped.
pub(crate) static STATUSES: &[Code] = codes! {
    "status.aperture" = 0x29 ["APERTURE_VIOLATION", "ADDRESS_ERROR"] IllegalMemoryAccess WILD_ADDRESS;
    "status.memory_fault" = 0x2b ["MEMORY_FAULT", "MEMORY_VIOLATION"] IllegalMemoryAccess BAD_ACCESS;
    "status.exception" = 0x1016 ["ERROR_EXCEPTION", "ASSERT_TRAP"] DeviceAssert TRAP;
    "status.illegal_instruction" = 0x2a ["ILLEGAL_INSTRUCTION"] IllegalInstruction BAD_INSTRUCTION;
    "status.invalid_isa" = 0x100f ["INVALID_ISA"] IllegalInstruction REGISTERS_REFUSED;
    "status.out_of_registers" = 0x2d ["OUT_OF_REGISTERS"] RuntimeAbort REGISTERS_REFUSED;
    "status.dispatch_parameters" ["INVALID_DISPATCH_PARAMETERS"] RuntimeAbort REGISTERS_REFUSED;
    "status.out_of_resources" = 0x1008 ["OUT_OF_RESOURCES"] OutOfMemory NO_SCRATCH;
    "status.incompatible_arguments" = 0x100d ["INCOMPATIBLE_ARGUMENTS"] RuntimeAbort BAD_LAUNCH;
    "status.invalid_allocation" = 0x1003 ["INVALID_ALLOCATION"] RuntimeAbort BAD_LAUNCH;
    "status.invalid_argument" = 0x1001 ["INVALID_ARGUMENT"] RuntimeAbort BAD_LAUNCH;
    "status.invalid_code_object" = 0x1010 ["INVALID_CODE_OBJECT"] RuntimeAbort BAD_PACKET;
    "status.invalid_packet" = 0x1009 ["INVALID_PACKET_FORMAT"] RuntimeAbort BAD_PACKET;
    "status.generic" = 0x1000 ["A generic error"] RuntimeAbort NO_CAUSE;
};

/// What a HIP call returned. Programs print the number, the name or the text.
pub(crate) static ERRORS: &[Code] = codes! {
    "error.ecc" = 214 ["ECCNotCorrectable", "uncorrectable ECC error"] HardwareError UNCORRECTABLE;
    "error.illegal_address" = 700 ["IllegalAddress", "ILLEGAL_ADDRESS", "illegal memory access"] IllegalMemoryAccess BAD_ACCESS;
    "error.assert" = 710 ["ErrorAssert", "device-side assert triggered"] DeviceAssert TRAP;
    "error.out_of_memory" = 2 ["OutOfMemory", "OUT_OF_MEMORY", "ErrorMemoryAllocation", "out of memory", "Out of memory"] OutOfMemory NO_MEMORY;
    "error.invalid_function" = 98 ["InvalidDeviceFunction", "invalid device function"] MissingCodeObject NO_CODE;
    "error.invalid_image" = 200 ["InvalidImage", "kernel image is invalid"] MissingCodeObject NO_CODE;
    "error.no_binary" = 209 ["NoBinaryForGpu", "NoBinaryForGPU", "no kernel image is available"] MissingCodeObject NO_CODE;
    "error.invalid_kernel_file" = 218 ["InvalidKernelFile", "invalid kernel file"] MissingCodeObject NO_CODE;
    "error.shared_object" = 303 ["SharedObjectInitFailed", "shared object initialization failed"] MissingCodeObject NO_CODE;
    "error.symbol_not_found" ["named symbol not found"] MissingCodeObject NO_CODE;
    "error.launch_timeout" = 702 ["LaunchTimeOut", "launch timed out"] Hang RESET_SEEN;
    "error.launch_failure" = 719 ["LaunchFailure", "unspecified launch failure"] RuntimeAbort NO_CAUSE;
    "error.no_device" = 100 ["NoDevice", "no ROCm-capable device"] RuntimeAbort NO_DEVICE;
    "error.illegal_state" = 401 ["IllegalState", "cannot be performed in the present state"] RuntimeAbort FAILED_CALL;
    "error.launch_resources" = 701 ["LaunchOutOfResources", "too many resources requested"] RuntimeAbort BAD_LAUNCH;
};

/// The row that `text` spells.
pub(crate) fn spelled(table: &'static [Code], text: &str) -> Option<&'static Code> {
    let spells = |code: &&Code| code.spellings.iter().any(|&s| text.contains(s));
    table.iter().find(spells)
}

/// The row that has `number`.
pub(crate) fn numbered(table: &'static [Code], number: u64) -> Option<&'static Code> {
    table.iter().find(|code| code.number == Some(number))
}
