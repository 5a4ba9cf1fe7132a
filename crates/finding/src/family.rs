//! The library that a kernel's name points to.

use crate::readable_name;

/// How a demangled name, less its return type, shows its family.
enum Sign {
    Starts(&'static str),
    Holds(&'static str),
}
use Sign::{Holds, Starts};

const TENSILE: &str = "hipblaslt_gemm";
const TRITON: &str = "triton_kernel";
const OTHER: &str = "other";

/// The first row that matches wins. Mangled forms are there for names that a log cut short.
#[rustfmt::skip]
const FAMILIES: &[(&str, &[Sign])] = &[
    (TENSILE, &[Starts("Cijk_"), Starts("Custom_Cijk_")]),
    ("aiter_kernel", &[Starts("aiter::"), Starts("_ZN5aiter"), Starts("aiter_"), Starts("fmoe_"), Starts("fmha_fwd_hd"), Starts("fmha_bwd_hd")]),
    ("vllm_kernel", &[Starts("vllm::"), Starts("_ZN4vllm"), Holds("paged_attention_ll4mi"), Holds("wvSplitK"), Holds("LLGemm1_kernel")]),
    ("ck_kernel", &[Starts("ck::"), Starts("_ZN2ck"), Starts("ck_tile::"), Starts("_ZN7ck_tile")]),
    ("rccl_kernel", &[Holds("ncclDevKernel"), Holds("ncclKernel"), Holds("rcclGenericKernel"), Holds("mscclKernel")]),
    ("rocprim_kernel", &[Starts("rocprim::"), Starts("_ZN7rocprim"), Starts("hipcub::"), Starts("_ZN6hipcub")]),
    ("pytorch_kernel", &[Starts("at::"), Starts("_ZN2at"), Holds("at::native::")]),
    ("rocblas_kernel", &[Starts("rocblas_")]),
    ("miopen_kernel", &[Starts("MIOpen"), Starts("miopen"), Starts("naive_conv_"), Starts("igemm_")]),
    ("hip_runtime_kernel", &[Starts("__amd_rocclr_")]),
    (TRITON, &[Starts("triton_"), Starts("_fwd_kernel"), Starts("_bwd_kernel"), Starts("_attn_fwd"), Starts("_attn_bwd"), Starts("fused_moe_kernel"), Starts("kernel_unified_attention"), Starts("_compute_slot_mapping_kernel")]),
];

/// The family, which for Tensile and ATen is spelled as AMD's triage scripts spell it.
pub(crate) fn family(symbol: &str) -> String {
    match library(symbol) {
        TENSILE => tensile_family(symbol),
        family => family.to_owned(),
    }
}

/// Whether the kernel ships with a library. Triton's are as often the application's own.
pub fn is_library_kernel(symbol: &str) -> bool {
    ![TRITON, OTHER].contains(&library(symbol))
}

fn library(symbol: &str) -> &'static str {
    let name = readable_name(symbol);
    let name = name.trim_start_matches("void ");
    let shows = |sign: &Sign| match sign {
        Starts(text) => name.starts_with(text),
        Holds(text) => name.contains(text),
    };
    let row = FAMILIES.iter().find(|(_, signs)| signs.iter().any(shows));
    row.map_or(OTHER, |(family, _)| family)
}

fn tensile_family(symbol: &str) -> String {
    let is_tile = |part: &&str| {
        part.strip_prefix("MT")
            .is_some_and(|sides| sides.split('x').all(|side| side.parse::<u32>().is_ok()))
    };
    let stream_k = symbol.split('_').find_map(|part| match part {
        "SK3" => Some("streamk"),
        "SK1" | "SK2" => Some("streamk_variant"),
        _ => None,
    });
    let parts = [Some(TENSILE), symbol.split('_').find(is_tile), stream_k];
    Vec::from_iter(parts.into_iter().flatten()).join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn families_follow_the_name() {
        for (symbol, expected) in [
            (
                "Cijk_Alik_Bljk_BBS_MT128x192x128_SK3_WS64",
                "hipblaslt_gemm/MT128x192x128/streamk",
            ),
            (
                "Cijk_Ailk_Bljk_SB_MT64x64x8_SK0_WS64",
                "hipblaslt_gemm/MT64x64x8",
            ),
            ("_ZN2at6native13reduce_kernelEv", "pytorch_kernel"),
            ("_ZN2at6native29vectorized_elem...", "pytorch_kernel"),
            (
                "void at::native::reduce_kernel<512, 1>(int)",
                "pytorch_kernel",
            ),
            (
                "void rocprim::detail::sort_kernel<at::native::Less>()",
                "rocprim_kernel",
            ),
            ("_ZN4vllm15rms_norm_kernelEv", "vllm_kernel"),
            ("_Z16wvSplitK_hf_sml_v", "vllm_kernel"),
            ("_ZN7ck_tile6kentryEv", "ck_kernel"),
            ("_ZN5aiter9mla_a8w8_E", "aiter_kernel"),
            ("ncclDevKernel_Generic_4(ncclDevComm*)", "rccl_kernel"),
            ("triton_poi_fused_add_0", "triton_kernel"),
            ("_ZN4mine5checkEv", "other"),
            ("block::scan(int*)", "other"),
        ] {
            assert_eq!(family(symbol), expected, "{symbol}");
        }
    }
}
