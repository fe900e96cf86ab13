//! Turns a snapshot into the cheapest plan it can find.
