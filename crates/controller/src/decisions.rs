//! The planner's latest decisions, kept so that they can be downloaded and replayed.

use axum::Router;

pub struct Decisions;

impl Decisions {
    pub fn new(_capacity: usize) -> Self {
        Self
    }

    pub fn routes(&self) -> Router {
        Router::new()
    }
}
