//! Waits and back-offs.

use jiff::SignedDuration;

/// The result of asking to wait for something. Whoever returns `Pending` has seen to the requeue.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Over,
    Pending,
}

impl Wait {
    pub fn over_if(is_over: bool) -> Self {
        if is_over { Self::Over } else { Self::Pending }
    }

    pub fn is_over(self) -> bool {
        self == Self::Over
    }

    pub fn is_pending(self) -> bool {
        self == Self::Pending
    }
}

/// Doubles from `first` with each failure, up to `longest`.
#[derive(Clone, Copy)]
pub struct BackOff {
    pub first: SignedDuration,
    pub longest: SignedDuration,
}

impl BackOff {
    pub fn after(self, failures: u32) -> SignedDuration {
        self.longest.min(self.first * (1 << failures.saturating_sub(1).min(16)))
    }
}
