//! A Kubernetes node autoscaler that replaces Karpenter in place.
