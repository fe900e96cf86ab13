//! Tests of the lab, against the real servers.

mod cleanup;
mod control_plane;
mod kubelets;
mod relay;
