//! The controller's decisions: observations in, requests out, no I/O.
