//! EC2 instance types and prices.
