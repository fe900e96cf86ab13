//! The definitions and the types, against a real API server.

mod corpus;
mod definitions;
mod hashes;
mod karpenter;
mod samples;
mod server;
mod validation;
