//! Azure VM sizes and prices.
