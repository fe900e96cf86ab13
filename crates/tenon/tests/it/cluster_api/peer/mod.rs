//! Tenon beside Cluster API's real controllers. `CLUSTER_API_MANAGER` names a build of the core manager, and
//! `CLUSTER_API_SOURCE` its checkout, for the CRDs and the webhooks' configuration.

mod fleet;
mod management;
mod manager;
mod propagate;
mod provider;
