//! Karpenter's custom resources as Rust types.
