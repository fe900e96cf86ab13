//! Tenon and Cluster API. One lab is both the management cluster and every workload cluster.

mod crds;
mod fixtures;
mod infrastructure;
mod peer;
mod propagate;
mod provider;
