//! The driver's files, as a monitor in the run sees them.

use super::{TWO_GPUS, Trial, assert_has, program};
use crate::support::{command, run, wavetrap};

/// What a script prints in the device folder of the second of two GPUs.
fn read(script: &str) -> String {
    let script = format!("set -e; cd /sys/class/drm/renderD129/device; {script}");
    let options = "run --gpu gfx942 --gpu gfx90a --vram 3 sh -c";
    run(command().args(options.split(' ')).arg(script))
        .exits(0)
        .stdout
}

#[test]
fn the_topology_leads_to_each_gpus_readings() {
    let node = read("cd /sys/class/kfd/kfd/topology/nodes/2; cat properties io_links/1/properties");
    for line in [
        "drm_render_minor 129",
        "gfx_target_version 90010",
        "type 11",
        "node_to 1",
    ] {
        assert_has(&node, &format!("\n{line}\n"));
    }
    assert_eq!(
        read("cat product_name mem_info_vram_total mem_info_vram_used ras/gfx_err_count"),
        "wavetrap virtual gfx90a\n3221225472\n0\nue: 0\nce: 0\n"
    );
    read(
        "cat mem_info_vis_vram_used mem_info_gtt_total gpu_busy_percent mem_busy_percent \
         hwmon/*/temp3_emergency hwmon/*/power1_cap hwmon/*/in0_label hwmon/*/freq1_input \
         pp_dpm_sclk pp_dpm_fclk power_dpm_force_performance_level ras/features \
         ras/gpu_vram_bad_pages pcie_replay_count max_link_width xgmi_error unique_id \
         serial_number vbios_version fw_version/* numa_node current_compute_partition",
    );
}

#[test]
fn gpu_metrics_agrees_with_the_text_files() {
    let numbers = |script| -> Vec<u64> {
        let text = read(script);
        let words = text.split_whitespace();
        words.map(|word| word.parse().unwrap()).collect()
    };
    let table = numbers("od -An -v -tu2 gpu_metrics");
    assert_eq!(table[..2], [2 * table.len() as u64, 0x0301]);
    assert_eq!(
        numbers(
            "cat current_link_width; cd hwmon/*
             cat temp1_input temp2_input temp3_input power1_average freq1_input freq2_input in0_input"
        ),
        [
            table[37],
            table[2] * 1000,
            table[3] * 1000,
            table[4] * 1000,
            table[11] * 1_000_000,
            table[27] * 1_000_000,
            table[29] * 1_000_000,
            table[53],
        ]
    );
}

#[test]
fn another_process_sees_a_programs_queues_and_vram() {
    let script = "cd /sys/class/kfd/kfd/proc/$HOLDER
        cat vram_1001 vram_1002 /sys/class/drm/card1/device/mem_info_vram_used
        sort -u queues/*/gpuid";
    let trial = Trial::probes().options(TWO_GPUS).env("COMMAND", script);
    let (run, _) = trial.passes("hold");
    let numbers = run.stdout.lines().map_while(|line| line.parse().ok());
    let numbers: Vec<u64> = numbers.collect();
    let [other, own, used, queues_gpu] = numbers[..] else {
        panic!("{run:?}");
    };
    assert!(other < 64 << 20 && own >= 64 << 20, "{run:?}");
    assert_eq!((used, queues_gpu), (own, 1002));
}

#[test]
fn a_killed_process_leaves_nothing_behind() {
    let probes = program("probes", "gfx942", &["-rdynamic"]);
    let script = r#"COMMAND='kill -KILL $HOLDER' "$0" hold & wait $!; echo $?
        test -e /sys/class/kfd/kfd/proc/$!; echo $?
        cat /sys/class/drm/card0/device/mem_info_vram_used"#;
    let run = wavetrap(&[&"run", &"sh", &"-c", &script, &probes.path()]).exits(0);
    assert_eq!(run.stdout, "137\n1\n0\n");
}
