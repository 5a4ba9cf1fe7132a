//! Instructions that move values between lanes and register files.

use super::case::{A, B, Case, D, GFX950, LANES, Wave, lanes};
use super::lanewise::vector;

/// The lane that a lane reads, if there is one.
type Source = fn(usize) -> Option<usize>;

fn in_row(lane: usize, position: usize) -> Option<usize> {
    (position < 16).then(|| lane / 16 * 16 + position)
}

fn is_active(wave: &Wave, lane: usize) -> bool {
    (wave.exec >> lane) & 1 == 1
}

/// Each control, the rows that it is used with, and its source lanes.
#[rustfmt::skip]
const CONTROLS: [(&str, usize, Source); 15] = [
    ("quad_perm:[2,0,3,3]", 0xf, |lane| Some(lane / 4 * 4 + [2, 0, 3, 3][lane % 4])),
    ("row_shl:3", 0xf, |lane| in_row(lane, lane % 16 + 3)),
    ("row_shr:1", 0xf, |lane| in_row(lane, (lane % 16).checked_sub(1)?)),
    ("row_shr:15", 0xf, |lane| in_row(lane, (lane % 16).checked_sub(15)?)),
    ("row_ror:5", 0xf, |lane| in_row(lane, (lane + 11) % 16)),
    ("row_ror:8", 0x5, |lane| in_row(lane, (lane + 8) % 16)),
    ("wave_shl:1", 0xf, |lane| (lane < 63).then_some(lane + 1)),
    ("wave_rol:1", 0xf, |lane| Some((lane + 1) % 64)),
    ("wave_shr:1", 0xf, |lane| lane.checked_sub(1)),
    ("wave_ror:1", 0xf, |lane| Some((lane + 63) % 64)),
    ("row_mirror", 0xf, |lane| in_row(lane, 15 - lane % 16)),
    ("row_half_mirror", 0xf, |lane| Some(lane / 8 * 8 + 7 - lane % 8)),
    ("row_bcast:15", 0xa, |lane| (lane / 16 * 16).checked_sub(1)),
    ("row_bcast:31", 0xc, |lane| (lane >= 32).then_some(31)),
    ("row_newbcast:6", 0xf, |lane| in_row(lane, 6)),
];

/// `A -= B`, in place, with `A` read from another lane.
fn dpp_case((control, rows, source): (&str, usize, Source), banks: usize, zero_fill: bool) -> Case {
    let bound = if zero_fill { "bound_ctrl:1" } else { "" };
    let text = format!("v_sub_u32_dpp A, A, B {control} row_mask:{rows} bank_mask:{banks} {bound}");
    Case::new(&text, move |wave| {
        wave.assign(A, |wave, lane| {
            let enabled = (rows >> (lane / 16)) & (banks >> (lane / 4 % 4)) & 1 == 1;
            let from = source(lane).filter(|&from| is_active(wave, from));
            let value = from.map(|from| wave.v[A][from]).or(zero_fill.then_some(0));
            match value.filter(|_| enabled) {
                Some(value) => value.wrapping_sub(wave.v[B][lane]),
                None => wave.v[A][lane],
            }
        });
    })
}

pub fn dpp() -> Vec<Case> {
    let variants = |control| {
        [(0xf, false), (0xf, true), (0x6, true)].map(|(banks, fill)| dpp_case(control, banks, fill))
    };
    let mut cases: Vec<Case> = CONTROLS.into_iter().flat_map(variants).collect();
    let negated = Case::new("v_mul_f32_dpp D, -A, |B| row_mirror bound_ctrl:1", |wave| {
        wave.assign(D, |wave, lane| {
            let a = if is_active(wave, lane ^ 15) {
                wave.v[A][lane ^ 15]
            } else {
                0
            };
            (-f32::from_bits(a) * f32::from_bits(wave.v[B][lane]).abs()).to_bits()
        });
    });
    cases.push(negated.given(|wave, _, rng| {
        for register in [A, B] {
            wave.v[register].fill_with(|| (rng.f32() - 0.5).to_bits());
        }
    }));
    cases.push(
        Case::new("v_mov_b64_dpp D2, A2 row_newbcast:3", |wave| {
            for lane in lanes(wave.exec)
                .filter(|lane| is_active(wave, lane / 16 * 16 + 3))
                .collect::<Vec<_>>()
            {
                wave.set_pair(D, lane, wave.pair(A, lane / 16 * 16 + 3));
            }
        })
        .on(super::case::SINCE_GFX942),
    );
    cases
}

/// `B = B` of another lane, or 0 if that lane is inactive.
fn gather(text: &str, source: fn(&Wave, usize) -> usize) -> Case {
    Case::new(text, move |wave| {
        wave.assign(B, |wave, lane| match source(wave, lane) {
            from if is_active(wave, from) => wave.v[B][from],
            _ => 0,
        });
    })
}

/// Exchanges `A` of the lanes that have the bit `distance` with `B` of the lanes that far below.
fn swap_rows(distance: usize) -> Case {
    let text = format!("v_permlane{distance}_swap_b32 A, B");
    let case = Case::new(&text, move |wave| {
        for lane in (0..LANES).filter(|lane| lane & distance == 0) {
            (wave.v[A][lane + distance], wave.v[B][lane]) =
                (wave.v[B][lane], wave.v[A][lane + distance]);
        }
    });
    case.given(|wave, _, _| wave.exec = !0).on(GFX950)
}

#[rustfmt::skip]
pub fn permutes() -> Vec<Case> {
    vec![
        gather("ds_bpermute_b32 B, A, B", |wave, lane| wave.v[A][lane] as usize / 4 % 64),
        gather("ds_bpermute_b32 B, A, B offset:20", |wave, lane| (wave.v[A][lane] as usize + 20) / 4 % 64),
        gather("ds_swizzle_b32 B, B offset:swizzle(SWAP,16)", |_, lane| lane ^ 16),
        gather("ds_swizzle_b32 B, B offset:swizzle(REVERSE,8)", |_, lane| lane ^ 7),
        gather("ds_swizzle_b32 B, B offset:swizzle(BROADCAST,16,5)", |_, lane| lane / 16 * 16 + 5),
        gather("ds_swizzle_b32 B, B offset:swizzle(BITMASK_PERM,\"01pi1\")", |_, lane| (lane & 0b100110 | 0b01001) ^ 0b10),
        gather("ds_swizzle_b32 B, B offset:swizzle(QUAD_PERM,3,3,0,1)", |_, lane| lane / 4 * 4 + [3, 3, 0, 1][lane % 4]),
        // Where lanes write to the same one, the highest wins.
        Case::new("ds_permute_b32 B, A, B offset:8", |wave| wave.assign(B, |wave, lane| {
            let senders = lanes(wave.exec).filter(|&from| (wave.v[A][from] as usize + 8) / 4 % 64 == lane);
            senders.last().map_or(0, |from| wave.v[B][from])
        })),
        swap_rows(16),
        swap_rows(32),
    ]
}

#[rustfmt::skip]
pub fn moves() -> Vec<Case> {
    let count_below = |mask: u64, lane: usize| (mask & ((1 << lane) - 1)).count_ones();
    vec![
        Case::new("v_readfirstlane_b32 vcc_lo, A; s_mov_b32 vcc_hi, 0", |wave| wave.vcc = wave.v[A][lanes(wave.exec).next().unwrap_or(0)].into()),
        Case::new("v_readlane_b32 vcc_lo, B, S; v_readlane_b32 vcc_hi, B, 37", |wave| wave.vcc = wave.v[B][wave.v[A][0] as usize % 64] as u64 | (wave.v[B][37] as u64) << 32),
        Case::new("v_writelane_b32 D, S, 41", |wave| wave.v[D][41] = wave.v[A][0]),
        Case::new("v_writelane_b32 D, -3, S", |wave| { let lane = wave.v[A][0] as usize % 64; wave.v[D][lane] = !2 }),
        Case::new("v_mbcnt_lo_u32_b32 D, A, B", move |wave| wave.assign(D, |w, lane| w.v[B][lane].wrapping_add(count_below(w.v[A][lane].into(), lane)))),
        Case::new("v_mbcnt_hi_u32_b32 D, A, B", move |wave| wave.assign(D, |w, lane| w.v[B][lane].wrapping_add(count_below((w.v[A][lane] as u64) << 32, lane)))),
        Case::new("v_mbcnt_lo_u32_b32 D, exec_lo, 0; v_mbcnt_hi_u32_b32 D, exec_hi, D", move |wave| wave.assign(D, |w, lane| count_below(w.exec, lane))),
        Case::new("v_swap_b32 A, B", |wave| for lane in lanes(wave.exec) { (wave.v[A][lane], wave.v[B][lane]) = (wave.v[B][lane], wave.v[A][lane]) }),
        vector("v_accvgpr_write_b32 a0, A; v_accvgpr_write_b32 a1, B; v_accvgpr_mov_b32 a47, a0; v_accvgpr_read_b32 D, a47; v_accvgpr_read_b32 v7, a1", |a: u32, b: u32| [a, b]),
        vector("v_accvgpr_write_b32 a2, -1.0; v_accvgpr_read_b32 D, a2", |_: u32| -1f32),
    ]
}
