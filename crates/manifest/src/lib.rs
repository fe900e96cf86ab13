//! Reads YAML and JSON files into an inventory.
