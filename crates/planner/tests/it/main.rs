//! The planner, tested through its one public function. The checker verifies every plan.

mod affinity;
mod capacity_types;
mod daemons;
mod existing;
mod labels;
mod limits;
mod min_values;
mod packing;
mod preferences;
mod properties;
mod reasons;
mod spread;
mod support;
mod volumes;
