//! The definitions and the types, against a real API server.

mod corpus;
mod definitions;
mod karpenter;
mod samples;
mod server;
mod validation;
