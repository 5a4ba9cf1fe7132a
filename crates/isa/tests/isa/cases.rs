//! One case for each encoding and each quirk: a target, dwords, and the text or the error.

use wavetrap_isa::DecodeError::{Invalid, Truncated, Unsupported};
use wavetrap_isa::Target::{Gfx90a, Gfx942, Gfx950};
use wavetrap_isa::{DecodeError, Target, decode};

pub fn bytes(dwords: &[u32]) -> Vec<u8> {
    dwords
        .iter()
        .flat_map(|dword| dword.to_le_bytes())
        .collect()
}

#[track_caller]
fn prints(target: Target, dwords: &[u32], text: &str) {
    let bytes = bytes(dwords);
    let instruction = decode(target, &bytes).expect(text);
    assert_eq!(
        instruction.display(target).to_string(),
        text,
        "{instruction:#?}"
    );
    assert_eq!(usize::from(instruction.size), bytes.len());
}

#[track_caller]
fn fails(target: Target, dwords: &[u32], error: DecodeError) {
    assert_eq!(decode(target, &bytes(dwords)), Err(error));
}

#[test]
#[rustfmt::skip]
fn scalar_instructions() {
    prints(Gfx942, &[0x8601ff01, 0x0000ffff], "s_and_b32 s1, s1, 0xffff");
    prints(Gfx942, &[0x8ef0d06a], "s_lshl_b64 ttmp[4:5], vcc, -16");
    prints(Gfx942, &[0xbefe01eb], "s_mov_b64 exec, src_shared_base");
    prints(Gfx942, &[0x857c67fd], "s_cselect_b32 m0, src_scc, flat_scratch_hi");
    prints(Gfx942, &[0xbf06ffff, 0x00001234], "s_cmp_eq_u32 0x1234, 0x1234");
    prints(Gfx942, &[0xb6038000], "s_cmpk_lt_u32 s3, 0x8000");
    prints(Gfx942, &[0xba000801, 0x00000001], "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 1");
    prints(Gfx942, &[0xb880f814], "s_getreg_b32 s0, hwreg(HW_REG_XCC_ID)");
    prints(Gfx90a, &[0xb880f814], "s_getreg_b32 s0, hwreg(20)");
    prints(Gfx942, &[0xbf110900], "s_set_gpr_idx_on s0, gpr_idx(SRC0,DST)");
    prints(Gfx942, &[0xbf8c8078], "s_waitcnt vmcnt(40) lgkmcnt(0)");
    prints(Gfx942, &[0xbf900001], "s_sendmsg sendmsg(MSG_INTERRUPT)");
    prints(Gfx942, &[0xbf88ffff], "s_cbranch_execz 65535");
    prints(Gfx942, &[0xbf810000], "s_endpgm");
}

#[test]
#[rustfmt::skip]
fn vector_instructions() {
    prints(Gfx942, &[0x38020702], "v_addc_co_u32_e32 v1, vcc, v2, v3, vcc");
    prints(Gfx942, &[0x2e000501, 0x3f800000], "v_fmamk_f32 v0, v1, 0x3f800000, v2");
    prints(Gfx942, &[0x7e080501], "v_readfirstlane_b32 s4, v1");
    prints(Gfx942, &[0x7cc204ff, 0x40240000], "v_cmp_lt_f64_e32 vcc, 0x40240000, v[2:3]");
    prints(Gfx942, &[0xd1e10200, 0x23ca0904], "v_div_scale_f64 v[0:1], s[2:3], -v[4:5], v[4:5], 1.0");
    prints(Gfx942, &[0xd1cb8100, 0x7809e501], "v_fma_f32 v0, -|v1|, neg(1.0), s2 clamp div:2");
    prints(Gfx942, &[0xd29e4800, 0x00020501], "v_add_i16 v0, v1, v2 op_sel:[1,0,1]");
    prints(Gfx942, &[0xd3b05400, 0x0c180902], "v_pk_fma_f32 v[0:1], v[2:3], s[4:5], v[6:7] op_sel:[0,1,0] op_sel_hi:[1,0,1] neg_hi:[0,0,1]");
    prints(Gfx942, &[0xd3a00100, 0x2c0e0501], "v_fma_mix_f32 v0, -|v1|, v2, v3 op_sel_hi:[1,0,0]");
    prints(Gfx942, &[0xd3d84000, 0x180001ff], "v_accvgpr_read_b32 v0, a255");
    prints(Gfx942, &[0x020004fa, 0xaf991101], "v_add_f32_dpp v0, -v1, |v2| row_shr:1 row_mask:0xa bank_mask:0xf bound_ctrl:1");
    prints(Gfx942, &[0x680004f9, 0x860b1501], "v_add_u32_sdwa v0, sext(v1), s2 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_3 src1_sel:DWORD");
    prints(Gfx942, &[0x7d5404f9, 0x05008401], "v_cmp_eq_u16_sdwa s[4:5], v1, v2 src0_sel:BYTE_0 src1_sel:WORD_1");
    prints(Gfx942, &[0x7e00a8f9, 0x00020601], "v_cvt_f32_fp8_sdwa v0, v1 src0_sel:BYTE_2");
    prints(Gfx950, &[0xd2340100, 0x5c0e0501], "v_bitop3_b32 v0, v1, v2, v3 bitop3:0xca");
    prints(Gfx950, &[0xd19a1000, 0x00000101], "v_permlane32_swap_b32_e64 v0, v1 bound_ctrl:1");
}

#[test]
#[rustfmt::skip]
fn constants_are_spelled_by_type() {
    prints(Gfx942, &[0x020000f8], "v_add_f32_e32 v0, 0.15915494, v0");
    prints(Gfx942, &[0x7e004af8], "v_rcp_f64_e32 v[0:1], 0.15915494309189532");
    prints(Gfx942, &[0x4c0000f0], "v_add_u16_e32 v0, 0x3800, v0");
    prints(Gfx942, &[0xbe8000ff, 0x00000001], "s_mov_b32 s0, lit(0x1)");
    prints(Gfx942, &[0x7e0016ff, 0x12345678], "v_cvt_f32_f16_e32 v0, 0x5678");
    prints(Gfx942, &[0xbe810103], "s_mov_b64 s[0:1], s[2:3]");
}

#[test]
#[rustfmt::skip]
fn matrix_instructions() {
    prints(Gfx90a, &[0xd3c08900, 0x54020300], "v_mfma_f32_32x32x1f32 a[0:31], v0, a1, a[0:31] cbsz:1 abid:1 blgp:2");
    prints(Gfx942, &[0xd3ee0000, 0xa2021508], "v_mfma_f64_16x16x4_f64 v[0:7], v[8:9], v[10:11], 0 neg:[1,0,1]");
    prints(Gfx942, &[0xd3e28000, 0x04321104], "v_smfmac_f32_16x16x32_f16 a[0:3], v[4:5], v[8:11], v12");
    prints(Gfx950, &[0xd3ad0400, 0x44021104], "v_mfma_f32_16x16x128_f8f6f4 v[0:3], v[4:7], v[8:13], v[0:3] cbsz:4 blgp:2");
    prints(Gfx950, &[0xd3ac1000, 0x08022310, 0xd3ae8800, 0x04021100], "v_mfma_scale_f32_32x32x64_f8f6f4 a[0:15], v[0:7], v[8:15], a[0:15], v16, v17 op_sel:[0,1,0] op_sel_hi:[1,0,0]");
}

#[test]
#[rustfmt::skip]
fn memory_instructions() {
    prints(Gfx942, &[0xc00a0100, 0x001ffff0], "s_load_dwordx4 s[4:7], s[0:1], -0x10");
    prints(Gfx942, &[0xc0234100, 0xf8000008], "s_buffer_load_dword s4, s[0:3], m0 offset:0x8 glc");
    prints(Gfx942, &[0xdaf0ff01, 0x00000004], "ds_read2st64_b64 a[0:3], v4 offset0:1 offset1:255");
    prints(Gfx942, &[0xd87a0907, 0x00000001], r#"ds_swizzle_b32 v0, v1 offset:swizzle(BITMASK_PERM,"01pip")"#);
    prints(Gfx950, &[0xd9c20000, 0x01000000], "ds_read_b96_tr_b6 v[1:3], v0");
    prints(Gfx942, &[0xdf850008, 0x00000402], "flat_atomic_cmpswap_x2 v[0:1], v[2:3], v[4:7] offset:8 sc0 sc1");
    prints(Gfx942, &[0xdd349000, 0x00820100], "global_atomic_add_f32 v0, a1, s[2:3] offset:-4096");
    prints(Gfx90a, &[0xdc53a000, 0x007f0000], "global_load_dword v[0:1], off glc slc lds");
    prints(Gfx942, &[0xdcaa8000, 0x00020000], "global_load_lds_dword v0, s[2:3] nt");
    prints(Gfx942, &[0xdc706000, 0x00200100], "scratch_store_dword v0, v1, s32");
    prints(Gfx90a, &[0xdc504000, 0x017f0000], "scratch_load_dword v1, v0, off");
    prints(Gfx942, &[0xe05effff, 0x01820004], "buffer_load_dwordx4 a[0:3], v[4:5], s[8:11], s1 idxen offen offset:4095 sc0 nt sc1");
    prints(Gfx950, &[0xe05d1000, 0x80020000], "buffer_load_dwordx4 v0, s[8:11], 0 offen lds");
    prints(Gfx942, &[0xe0a08000, 0x00000000], "buffer_wbl2 sc1");
    prints(Gfx942, &[0xeba20000, 0x80000000], "tbuffer_store_format_x v0, off, s[0:3], 0 format:[BUF_DATA_FORMAT_32,BUF_NUM_FORMAT_FLOAT]");
}

#[test]
#[rustfmt::skip]
fn faults_of_llvm_are_not_copied() {
    prints(Gfx942, &[0x2e000000, 0x000000c1], "v_fmamk_f32 v0, s0, 0xc1, v0");
    prints(Gfx942, &[0xdd358000, 0x00ba0000], "global_atomic_add_f32 a0, v0, a0, s[58:59] sc0");
}

#[test]
fn opcodes_that_the_target_lacks_are_invalid() {
    fails(Gfx942, &[0xffffffff], Invalid);
    fails(Gfx942, &[0xbfff0000], Invalid);
    fails(Gfx942, &[0xdc50c000, 0x007f0000], Invalid); // segment 3
    fails(Gfx90a, &[0x7e007100], Invalid); // v_mov_b64
    fails(Gfx942, &[0xd2340000, 0x04020100], Invalid); // v_bitop3_b32
    fails(Gfx950, &[0xd3be0000, 0x04020100], Invalid); // v_mfma_f32_16x16x8_xf32
    fails(Gfx942, &[0xf0000f00, 0x00000000], Invalid); // image_load
}

#[test]
fn instructions_that_are_not_decoded_are_unsupported() {
    let (operand, bits) = (
        Unsupported("forbidden operand"),
        Unsupported("reserved modifier bits"),
    );
    fails(
        Gfx90a,
        &[0xf0000f00, 0x00000000],
        Unsupported("image access"),
    );
    fails(Gfx942, &[0xd2800001, 0x00020100], operand); // v[1:2]
    fails(Gfx942, &[0xd9fe0000, 0xfe000000], operand); // v[254:257]
    fails(Gfx942, &[0xd2800000, 0x000200ff, 1], operand); // a literal in VOP3
    fails(Gfx942, &[0xbe80007d], operand); // null
    fails(Gfx942, &[0xd0cb00fd, 0x00020100], operand); // a compare into src_scc
    fails(Gfx942, &[0xbf8a0001], bits); // s_barrier 1
    fails(Gfx942, &[0x7e0002f9, 0x00070600], bits); // SDWA selector 7
    fails(Gfx942, &[0x7e0070fa, 0xff00e400], bits); // quad_perm on 64 bits
}

#[test]
fn a_missing_dword_is_truncation() {
    fails(Gfx942, &[], Truncated);
    fails(Gfx942, &[0xbe8000ff], Truncated); // a literal
    fails(Gfx942, &[0x7e0002fa], Truncated); // DPP
    fails(Gfx942, &[0xc0060200], Truncated);
    fails(Gfx950, &[0xd3ac0000, 0x00020100, 0xd3ad0800], Truncated);
}
