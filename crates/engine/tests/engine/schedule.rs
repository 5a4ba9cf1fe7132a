//! Waits, hangs and limits.

use wavetrap_engine::{Engine, Kind, Refusal, Status};

use crate::support::{BUFFER, Rig};

/// Until the buffer's first dword is not zero.
const WAIT: &str = "
    wait: s_load_dword s6, s[4:5], 0 glc
    s_cmp_eq_u32 s6, 0
    s_cbranch_scc1 wait";

/// Every group waits for the last.
fn wait_for_last(groups: u32) -> Rig {
    let body = format!(
        "s_cmp_eq_u32 s2, {groups} - 1
        s_cbranch_scc0 wait
        s_store_dword s2, s[4:5], 0
        {WAIT}"
    );
    let mut rig = Rig::assemble(&body, 4);
    rig.dispatch.grid[0] = 64 * groups;
    rig
}

#[test]
fn a_wait_for_a_faulted_wave_of_the_same_group_is_no_hang() {
    let body = format!("v_cmp_eq_u32 vcc, 0, v0\ns_cbranch_vccz wait\ns_trap 2\n{WAIT}");
    let mut rig = Rig::assemble(&body, 4);
    (rig.dispatch.grid[0], rig.dispatch.group[0]) = (128, 128);
    assert_eq!(rig.run(), (Status::Faulted, vec![Kind::Trap]));
}

#[test]
fn a_wait_for_a_group_is_a_hang_only_if_the_gpu_has_no_room_for_it() {
    let mut rig = wait_for_last(600);
    assert_eq!(rig.run(), (Status::Finished, vec![]));

    rig = wait_for_last(600);
    rig.dispatch.lds_bytes = 64 << 10;
    assert_eq!(rig.run(), (Status::Blocked, vec![Kind::Hang]));

    rig = wait_for_last(600);
    rig.dispatch.private_bytes = 128 << 10;
    assert_eq!(rig.run(), (Status::GaveUp, vec![]));
}

#[test]
fn a_blocked_dispatch_finishes_once_the_host_writes() {
    let mut rig = Rig::assemble(WAIT, 4);
    (rig.dispatch.grid[0], rig.options.threads) = (64 * 100, 3);
    let engine = Engine::new(rig.options);
    let mut execution = engine.start(&rig.memory, &rig.dispatch).unwrap();
    for _ in 0..2 {
        assert_eq!(
            engine.run(&mut execution, &rig.memory, &()),
            Status::Blocked
        );
    }
    rig.memory.write(BUFFER, &[1]).unwrap();
    assert_eq!(
        engine.run(&mut execution, &rig.memory, &()),
        Status::Finished
    );
    assert_eq!(engine.finish(execution).violations, []);
}

#[test]
fn a_long_loop_does_not_run_far_past_the_step_limit() {
    let body = "again: .rept 30000
        s_add_u32 s6, s6, 1
        .endr
        s_store_dword s6, s[4:5], 0
        s_branch again";
    let mut rig = Rig::assemble(body, 4);
    rig.options.step_limit = 1000;
    let (status, _, instructions) = rig.try_run().unwrap();
    assert_eq!(status, Status::GaveUp);
    assert!(instructions < 1 << 25, "{instructions}");
}

#[test]
fn a_huge_grid_of_tiny_groups_is_refused() {
    let mut rig = Rig::assemble("s_trap 2", 4);
    (rig.dispatch.grid, rig.dispatch.group) = ([1 << 17, 1 << 17, 1], [1; 3]);
    assert!(matches!(rig.try_run(), Err(Refusal::OutOfRange { .. })));
}

/// As in llama.cpp's softmax, no barrier lies between reading one result and writing the next.
#[test]
fn every_wave_reads_lds_after_a_barrier_before_any_overwrites_it() {
    let body = "s_barrier
        ds_read_b32 v2, v1
        v_mov_b32 v3, 1
        ds_write_b32 v1, v3
        v_cmp_eq_u32 vcc, 0, v2
        s_cbranch_vccnz done
        s_trap 2
        done:";
    let mut rig = Rig::assemble(body, 4);
    (rig.dispatch.grid[0], rig.dispatch.group[0]) = (256, 256);
    rig.dispatch.lds_bytes = 4;
    assert_eq!(rig.run(), (Status::Finished, vec![]));
}
