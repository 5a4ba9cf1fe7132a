//! Runs cases and says where a wave differs from its model.

use std::rc::Rc;

use fastrand::Rng;
use wavetrap_testkit::{Build, TARGETS};

use super::assembly::{self, Frame};
use crate::device::{Argument, Launch, Program};
use crate::numbers::{Type, mask};

pub const LANES: usize = 64;
pub const MEMORY_BYTES: usize = 4096;

/// The first registers of the operands and of the result.
pub const A: usize = 0;
pub const B: usize = 2;
pub const C: usize = 4;
pub const D: usize = 6;

pub const GFX90A: &[&str] = &["gfx90a"];
pub const GFX942: &[&str] = &["gfx942"];
pub const GFX950: &[&str] = &["gfx950"];
pub const SINCE_GFX942: &[&str] = &["gfx942", "gfx950"];

/// The EXEC mask of each wave that a case runs on. The first nine hold the pairs of edge values.
#[rustfmt::skip]
const MASKS: [u64; 18] = [
    !0, !0, !0, !0, !0, !0, !0, !0, !0, !0, !0, !0,
    0x9e37_79b9_7f4a_7c14, 0xff00_f0f0_00ff_5a01, 0xffff_ffff, !0 << 19, 1 << 63, 0,
];

/// All that a case can see and change.
#[derive(Clone, PartialEq)]
pub struct Wave {
    pub exec: u64,
    pub vcc: u64,
    pub v: Vec<[u32; LANES]>,
    pub memory: Vec<u8>,
}

/// The lanes of a mask.
pub fn lanes(mask: u64) -> impl Iterator<Item = usize> {
    (0..LANES).filter(move |lane| (mask >> lane) & 1 == 1)
}

impl Wave {
    pub fn pair(&self, register: usize, lane: usize) -> u64 {
        u64::from(self.v[register][lane]) | u64::from(self.v[register + 1][lane]) << 32
    }

    pub fn set_pair(&mut self, register: usize, lane: usize, value: u64) {
        self.v[register][lane] = value as u32;
        self.v[register + 1][lane] = (value >> 32) as u32;
    }

    /// Sets the low `bits` of a register pair.
    pub fn set_low(&mut self, register: usize, lane: usize, bits: u32, value: u64) {
        self.set_pair(
            register,
            lane,
            self.pair(register, lane) & !mask(bits) | value,
        );
    }

    /// Sets a register in the active lanes to a function of the wave as it was.
    pub fn assign(&mut self, register: usize, value: impl Fn(&Wave, usize) -> u32) {
        let mut values = self.v[register];
        lanes(self.exec).for_each(|lane| values[lane] = value(self, lane));
        self.v[register] = values;
    }

    /// The little-endian number in `size` bytes of memory.
    pub fn load(&self, offset: usize, size: usize) -> u64 {
        let bytes = self.memory[offset..][..size].iter().rev();
        bytes.fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    pub fn store(&mut self, offset: usize, size: usize, value: u64) {
        self.memory[offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }

    fn record(&self) -> Vec<u8> {
        let masks = [self.exec, self.vcc];
        [
            bytemuck::cast_slice(&masks),
            bytemuck::cast_slice(&self.v),
            &self.memory,
        ]
        .concat()
    }

    fn from_record(record: &[u8], registers: usize) -> Wave {
        let (masks, rest) = record.split_at(assembly::MASK_BYTES);
        let (v, memory) = rest.split_at(registers * assembly::REGISTER_BYTES);
        let [exec, vcc] = bytemuck::pod_read_unaligned(masks);
        let v = bytemuck::pod_collect_to_vec(v);
        Wave {
            exec,
            vcc,
            v,
            memory: memory.to_vec(),
        }
    }
}

type Preparation = dyn Fn(&mut Wave, usize, &mut Rng);

/// Instructions, separated by semicolons, and what they should do.
#[derive(Clone)]
pub struct Case {
    pub text: String,
    pub targets: &'static [&'static str],
    pub frame: Frame,
    pub registers: usize,
    /// Whether f32 denormals are flushed and IEEE mode is off, as in hand-written kernels.
    pub flushes: bool,
    /// The type of `D`, where NaN payloads or `ulps` of error may differ.
    pub result: Option<Type>,
    ulps: u64,
    preparations: Vec<Rc<Preparation>>,
    model: Rc<dyn Fn(&mut Wave)>,
}

impl Case {
    /// A case on random registers, with a model of the whole wave.
    pub fn new(text: &str, model: impl Fn(&mut Wave) + 'static) -> Case {
        Case {
            text: text.to_owned(),
            targets: &TARGETS,
            frame: Frame::Registers,
            registers: D + 4,
            flushes: false,
            result: None,
            ulps: 0,
            preparations: Vec::new(),
            model: Rc::new(model),
        }
    }

    /// Adds a step that sets inputs. It is given the number of the wave.
    pub fn given(mut self, prepare: impl Fn(&mut Wave, usize, &mut Rng) + 'static) -> Case {
        self.preparations.push(Rc::new(prepare));
        self
    }

    pub fn on(self, targets: &'static [&'static str]) -> Case {
        Case { targets, ..self }
    }

    pub fn framed(self, frame: Frame) -> Case {
        Case { frame, ..self }
    }

    pub fn within(self, ulps: u64) -> Case {
        Case { ulps, ..self }
    }

    pub fn flushing(self) -> Case {
        Case {
            flushes: true,
            ..self
        }
    }

    /// The bytes of a wave in the buffer that the kernel reads it from and writes it back to.
    pub fn record_bytes(&self) -> usize {
        assembly::MASK_BYTES + self.registers * assembly::REGISTER_BYTES + self.frame.memory_bytes()
    }

    fn input(&self, number: usize, rng: &mut Rng) -> Wave {
        let mut record = vec![0; self.record_bytes()];
        rng.fill(&mut record);
        let mut wave = Wave::from_record(&record, self.registers);
        wave.exec = if self.frame == Frame::Scalar {
            !0
        } else {
            MASKS[number]
        };
        for prepare in &self.preparations {
            prepare(&mut wave, number, rng);
        }
        wave
    }

    fn compare(&self, input: &Wave, expected: &Wave, mut actual: Wave) -> Result<(), String> {
        if actual == *expected {
            return Ok(());
        }
        for lane in lanes(input.exec) {
            let (want, got) = (expected.pair(D, lane), actual.pair(D, lane));
            if let Some(result) = self.result.filter(|kind| kind.agrees(want, got, self.ulps)) {
                actual.set_low(D, lane, result.bits(), want & mask(result.bits()));
            }
        }
        difference(input, expected, &actual).map_or(Ok(()), Err)
    }
}

fn difference(input: &Wave, expected: &Wave, actual: &Wave) -> Option<String> {
    let lane_state = |wave: &Wave, lane: usize| {
        let registers: Vec<u32> = wave.v.iter().map(|register| register[lane]).collect();
        ((wave.exec >> lane) & 1, (wave.vcc >> lane) & 1, registers)
    };
    let differs = |&lane: &usize| lane_state(expected, lane) != lane_state(actual, lane);
    if actual == expected {
        return None;
    }
    if let Some(lane) = (0..LANES).find(differs) {
        let [input, expected, actual] = [input, expected, actual].map(|w| lane_state(w, lane));
        return Some(format!(
            "lane {lane} (exec, flag, registers)\n  \
             input    {input:x?}\n  expected {expected:x?}\n  actual   {actual:x?}"
        ));
    }
    let offset = (0..MEMORY_BYTES)
        .step_by(4)
        .find(|&at| expected.load(at, 4) != actual.load(at, 4))?;
    let [input, expected, actual] = [input, expected, actual].map(|wave| wave.load(offset, 4));
    Some(format!(
        "memory at {offset} was {input:#x}; expected {expected:#x}, actual {actual:#x}"
    ))
}

/// Runs every case on each of its targets, and fails with all that differ from their models.
pub fn check(cases: &[Case]) {
    let mut programs = TARGETS.map(|target| {
        let source = Build::new("cases.s", &assembly::source(cases, target));
        (target, Program::load(&source.code_object(target)))
    });
    let mut failures = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        let mut rng = Rng::with_seed(index as u64);
        let inputs: Vec<Wave> = (0..MASKS.len())
            .map(|wave| case.input(wave, &mut rng))
            .collect();
        let mut expected = inputs.clone();
        expected.iter_mut().for_each(&*case.model);

        let records: Vec<Vec<u8>> = inputs.iter().map(Wave::record).collect();
        let arguments = vec![Argument::Buffer(records.concat())];
        let launch = Launch::new(&assembly::name(index), MASKS.len(), LANES, arguments);
        let mut programs = programs
            .iter_mut()
            .filter(|(target, _)| case.targets.contains(target));
        failures.extend(programs.find_map(|(target, program)| {
            let outcome = program.run(&launch).and_then(|buffers| {
                let mut records = buffers[0].chunks(case.record_bytes()).enumerate();
                records.try_for_each(|(wave, record)| {
                    let actual = Wave::from_record(record, case.registers);
                    case.compare(&inputs[wave], &expected[wave], actual)
                })
            });
            Some(format!("{target}: {}\n  {}", case.text, outcome.err()?))
        }));
    }
    assert!(
        failures.is_empty(),
        "{} cases failed:\n{}",
        failures.len(),
        failures.join("\n")
    );
}

#[test]
#[should_panic(expected = "3 cases failed")]
fn a_stray_change_to_a_register_a_flag_or_memory_fails_a_case() {
    check(&[
        Case::new("v_writelane_b32 C, 0, 63", |_| ()),
        Case::new("s_bitset1_b64 vcc, 40", |_| ()),
        Case::new("v_mov_b32 T, 4095; ds_write_b8 T, A", |_| ()).framed(Frame::Lds),
    ]);
}
