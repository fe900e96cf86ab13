//! Machines made from Cluster API's MachineDeployments.
