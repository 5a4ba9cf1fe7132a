//! What the driver says of a GPU. Unlike asking HIP, reading it takes nothing from a busy one.

use std::fs;
use std::path::Path;

use crate::Memory;

/// The VRAM of the GPU at a PCI address such as `0000:c1:00.0`, unless the GPU is partitioned.
pub(crate) fn memory(pci: &str) -> Option<Memory> {
    let numbers = pci
        .split([':', '.'])
        .map(|part| u64::from_str_radix(part, 16).ok());
    let [domain, bus, device, _] = numbers.collect::<Option<Vec<_>>>()?[..] else {
        return None;
    };
    let nodes = fs::read_dir("/sys/class/kfd/kfd/topology/nodes")
        .ok()?
        .flatten();
    let nodes = nodes.filter_map(|node| fs::read_to_string(node.path().join("properties")).ok());
    let nodes = Vec::from_iter(nodes.filter(|node| {
        property(node, "simd_count") > Some(0)
            && property(node, "domain") == Some(domain)
            && property(node, "location_id").map(|place| place >> 3) == Some(bus << 5 | device)
    }));
    let [node] = &nodes[..] else { return None };
    let folder = format!(
        "/sys/class/drm/renderD{}/device",
        property(node, "drm_render_minor")?
    );
    let read = |name| {
        fs::read_to_string(Path::new(&folder).join(name))
            .ok()?
            .trim()
            .parse::<u64>()
            .ok()
    };
    let total = read("mem_info_vram_total")?;
    Some(Memory {
        total,
        free: total.saturating_sub(read("mem_info_vram_used")?),
    })
}

fn property(properties: &str, name: &str) -> Option<u64> {
    let mut lines = properties.lines().filter_map(|line| line.split_once(' '));
    lines.find(|(key, _)| *key == name)?.1.parse().ok()
}
