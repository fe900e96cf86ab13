//! Connects the engine to an API server and a provider.
