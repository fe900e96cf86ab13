//! What a cloud must do to work with Tenon.
