//! A slow, plain judge of plans, for tests.
