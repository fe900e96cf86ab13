//! Tests of the lab, against the real servers.

mod control_plane;
mod kubelets;
