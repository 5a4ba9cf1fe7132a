//! The opcodes of one encoding: stored in groups that share a shape, looked up by number.

use std::sync::OnceLock;

use crate::Target;
use crate::shape::Shape;

/// A set of targets.
pub type Targets = u8;

pub const GFX90A: Targets = only(Target::Gfx90a);
pub const GFX942: Targets = only(Target::Gfx942);
pub const GFX950: Targets = only(Target::Gfx950);
/// Every target that uses the table.
pub const ALL: Targets = Targets::MAX;

const fn only(target: Target) -> Targets {
    1 << target as u8
}

/// Opcodes that have the same shape on the same targets.
pub struct Group {
    targets: Targets,
    shape: Shape,
    opcodes: &'static [(u16, &'static str)],
}

pub const fn group(
    targets: Targets,
    shape: Shape,
    opcodes: &'static [(u16, &'static str)],
) -> Group {
    Group {
        targets,
        shape,
        opcodes,
    }
}

/// What an opcode number means on one target.
#[derive(Clone, Copy)]
pub struct Opcode {
    pub mnemonic: &'static str,
    pub shape: &'static Shape,
}

/// The table of one encoding.
pub struct Opcodes {
    groups: &'static [Group],
    by_number: [OnceLock<Vec<Option<Opcode>>>; Target::ALL.len()],
}

impl Opcodes {
    pub const fn new(groups: &'static [Group]) -> Self {
        Self {
            groups,
            by_number: [const { OnceLock::new() }; Target::ALL.len()],
        }
    }

    pub fn get(&self, target: Target, number: u32) -> Option<Opcode> {
        *self.by_number(target).get(number as usize)?
    }

    pub fn mnemonics(&self, target: Target) -> impl Iterator<Item = &'static str> {
        self.by_number(target)
            .iter()
            .flatten()
            .map(|opcode| opcode.mnemonic)
    }

    fn by_number(&self, target: Target) -> &[Option<Opcode>] {
        self.by_number[target as usize].get_or_init(|| {
            let mut index = Vec::new();
            for group in self
                .groups
                .iter()
                .filter(|group| group.targets & only(target) != 0)
            {
                for &(number, mnemonic) in group.opcodes {
                    let number = usize::from(number);
                    index.resize(index.len().max(number + 1), None);
                    index[number] = Some(Opcode {
                        mnemonic,
                        shape: &group.shape,
                    });
                }
            }
            index
        })
    }
}
