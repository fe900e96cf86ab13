//! Seeded choices.

use std::ops::Range;

use jiff::SignedDuration;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct Dice(ChaCha8Rng);

impl Dice {
    /// Each purpose has its own stream, so that one more request does not change the scenario.
    pub fn new(seed: u64, purpose: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(purpose);
        Self(random)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    pub fn number(&mut self, range: Range<usize>) -> usize {
        self.0.random_range(range)
    }

    pub fn milliseconds(&mut self, range: Range<i64>) -> SignedDuration {
        SignedDuration::from_millis(self.0.random_range(range))
    }

    pub fn seconds(&mut self, range: Range<i64>) -> SignedDuration {
        self.milliseconds(range.start * 1000..range.end * 1000)
    }

    pub fn one_of<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.number(0..N)]
    }

    pub fn pick<T>(&mut self, mut choices: Vec<T>) -> Option<T> {
        (!choices.is_empty()).then(|| choices.swap_remove(self.number(0..choices.len())))
    }
}
