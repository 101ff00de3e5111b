//! Validates that a set of numbers is a bet on the roulette layout. A set is represented as a bit mask.
//!
//! ```text
//!    | 3 | 6 | 9 | ... | 36
//!  0 | 2 | 5 | 8 | ... | 35
//!    | 1 | 4 | 7 | ... | 34
//! ```

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) const POCKET_COUNT: u16 = 37;

const RED_MASK: u64 = build_mask(&[1, 3, 5, 7, 9, 12, 14, 16, 18, 19, 21, 23, 25, 27, 30, 32, 34, 36]);

/// The bets that are not a block of the grid: those that include zero, the columns and the even-money bets.
const NON_BLOCK_MASKS: [u64; 15] = [
    build_mask(&[0, 1]),
    build_mask(&[0, 2]),
    build_mask(&[0, 3]),
    build_mask(&[0, 1, 2]),
    build_mask(&[0, 2, 3]),
    build_mask(&[0, 1, 2, 3]),
    build_stride_mask(1, 3, 12),
    build_stride_mask(2, 3, 12),
    build_stride_mask(3, 3, 12),
    build_stride_mask(1, 1, 18),
    build_stride_mask(19, 1, 18),
    build_stride_mask(1, 2, 18),
    build_stride_mask(2, 2, 18),
    RED_MASK,
    build_stride_mask(1, 1, 36) & !RED_MASK,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Color {
    Green,
    Red,
    Black,
}

impl Color {
    pub fn from_pocket(pocket: u8) -> Self {
        match pocket {
            0 => Self::Green,
            _ if RED_MASK >> pocket & 1 == 1 => Self::Red,
            _ => Self::Black,
        }
    }
}

/// Checks that `numbers`, in any order, form one valid bet. Returns an error message otherwise.
pub(super) fn validate_numbers(numbers: &[i64]) -> Result<(), &'static str> {
    let mut mask = 0u64;
    for number in numbers {
        if !(0..i64::from(POCKET_COUNT)).contains(number) {
            return Err("numbers must be from 0 to 36");
        }
        if mask >> number & 1 == 1 {
            return Err("a number is repeated");
        }
        mask |= 1 << number;
    }
    if mask.count_ones() == 1 || is_block(mask) || NON_BLOCK_MASKS.contains(&mask) {
        return Ok(());
    }
    Err("`numbers` is not one bet on the layout; stake on them as separate bets")
}

fn is_block(mask: u64) -> bool {
    let first = mask.trailing_zeros();
    if !(1..=36).contains(&first) {
        return false;
    }
    let shape = mask >> first;
    match (shape.count_ones(), first % 3) {
        (2, _) if shape == build_mask(&[0, 3]) => true,
        (2, 1 | 2) => shape == build_mask(&[0, 1]),
        (4, 1 | 2) => shape == build_mask(&[0, 1, 3, 4]),
        (count @ (3 | 6), 1) => shape == build_stride_mask(0, 1, count),
        (12, _) => first % 12 == 1 && shape == build_stride_mask(0, 1, 12),
        _ => false,
    }
}

const fn build_mask(numbers: &[u8]) -> u64 {
    match numbers {
        [] => 0,
        [first, rest @ ..] => 1 << *first | build_mask(rest),
    }
}

/// Returns the mask of `count` numbers that start at `first` and are `step` apart.
const fn build_stride_mask(first: u32, step: u32, count: u32) -> u64 {
    match count {
        0 => 0,
        _ => 1 << first | build_stride_mask(first + step, step, count - 1),
    }
}
