//! Folds Kubernetes objects into a snapshot.
