//! Keeps Nodes' taints in step with a Cluster API hierarchy.
