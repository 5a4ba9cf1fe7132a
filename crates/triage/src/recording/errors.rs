//! What the HIP errors of a recorded run mean.

/// Whether an error comes from a kernel that died, rather than from a call that was refused.
const GPU_FAULT: bool = true;

const ERRORS: &[(i32, &str, bool)] = &[
    (1, "an invalid argument", !GPU_FAULT),
    (2, "out of memory", !GPU_FAULT),
    (9, "an invalid launch configuration", !GPU_FAULT),
    (98, "no such kernel for this GPU", !GPU_FAULT),
    (209, "no code for this GPU", !GPU_FAULT),
    (214, "an uncorrectable memory error", GPU_FAULT),
    (700, "an illegal memory access", GPU_FAULT),
    (701, "a launch that is out of resources", !GPU_FAULT),
    (702, "a kernel that timed out", GPU_FAULT),
    (710, "a failed device assertion", GPU_FAULT),
    (719, "a kernel that failed", GPU_FAULT),
    (900, "a call that stream capture does not allow", !GPU_FAULT),
    (901, "a broken stream capture", !GPU_FAULT),
];

pub(super) fn is_gpu_fault(code: i32) -> bool {
    ERRORS
        .iter()
        .any(|&(known, _, is_fault)| known == code && is_fault)
}

/// `HIP error 700 (an illegal memory access)`.
pub(super) fn describe(code: i32) -> String {
    match ERRORS.iter().find(|(known, ..)| *known == code) {
        Some((_, meaning, _)) => format!("HIP error {code} ({meaning})"),
        None => format!("HIP error {code}"),
    }
}
