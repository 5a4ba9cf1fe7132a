//! Accesses at the edges of what is allowed.

use wavetrap_engine::{Kind, Status};

use crate::support::{BUFFER, Rig};

#[test]
fn three_dwords_widened_to_four_need_only_quadword_alignment() {
    let load = |offset, buffer_bytes| {
        let body = format!("s_load_dwordx4 s[8:11], s[4:5], {offset}");
        Rig::assemble(&body, buffer_bytes).run().1
    };
    assert_eq!(load(8, 20), []);
    assert_eq!(load(8, 16), [Kind::OutOfBounds]);
    assert_eq!(load(4, 16), [Kind::OutOfBounds]);
}

#[test]
fn a_buffer_at_the_top_of_memory_does_not_make_minus_one_a_pointer() {
    let body = "global_load_dwordx2 v[2:3], v1, s[4:5]\nv_readfirstlane_b32 s6, v3";
    let mut rig = Rig::assemble(body, 8);
    rig.memory.allocate(u64::MAX - 4096, 16, 0).unwrap();
    rig.memory.write(BUFFER, &[0xff; 8]).unwrap();
    assert_eq!(rig.run(), (Status::Finished, vec![]));
}

/// Group 0 publishes equal dwords, as a look-back scan does a flag and a value. Group 1 traps if it
/// sees them differ.
#[test]
fn another_thread_never_sees_half_of_a_wide_store() {
    for (width, last) in [("x2", 5), ("x4", 7)] {
        let body = format!(
            "s_mov_b64 exec, 1
            again: s_cmp_eq_u32 s2, 0
            s_cbranch_scc0 read
            .irp register, v4, v5, v6, v7
            v_mov_b32 \\register, s6
            .endr
            global_store_dword{width} v1, v[4:{last}], s[4:5]
            read: global_load_dword{width} v[4:{last}], v1, s[4:5] sc1
            v_cmp_eq_u32 vcc, v4, v{last}
            s_cbranch_vccnz next
            s_trap 2
            next: s_add_u32 s6, s6, 1
            s_cmp_lt_u32 s6, 300000
            s_cbranch_scc1 again"
        );
        let mut rig = Rig::assemble(&body, 16);
        (rig.dispatch.grid[0], rig.options.threads) = (128, 2);
        assert_eq!(rig.run(), (Status::Finished, vec![]), "{width}");
    }
}
