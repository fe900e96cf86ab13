# Nodes that outlived a busy day. Their sizes and prices come from KWOK's catalog.
apiVersion: v1
kind: List
items:
  - &node
    apiVersion: v1
    kind: Node
    metadata:
      name: idle
      labels: &labels
        karpenter.sh/nodepool: default
        karpenter.sh/capacity-type: on-demand
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        topology.kubernetes.io/zone: test-zone-a
        node.kubernetes.io/instance-type: c-8x-amd64-linux
  - <<: *node
    metadata:
      name: web-a
      labels: {<<: *labels, node.kubernetes.io/instance-type: m-16x-amd64-linux}
  - <<: *node
    metadata:
      name: web-b
      labels: {<<: *labels, node.kubernetes.io/instance-type: m-16x-amd64-linux}
  # The pool no longer allows arm64.
  - <<: *node
    metadata:
      name: legacy
      labels: {<<: *labels, node.kubernetes.io/instance-type: c-2x-arm64-linux, kubernetes.io/arch: arm64,
               topology.kubernetes.io/zone: test-zone-b}
  - <<: *node
    metadata:
      name: db
      labels: {<<: *labels, node.kubernetes.io/instance-type: m-4x-amd64-linux}
  - <<: *node
    metadata:
      name: batch
      labels: {<<: *labels, node.kubernetes.io/instance-type: c-4x-amd64-linux}
  - <<: *node
    metadata:
      name: api
      labels: {<<: *labels, node.kubernetes.io/instance-type: m-4x-amd64-linux}
  - <<: *node
    metadata:
      name: cache
      labels: {<<: *labels, node.kubernetes.io/instance-type: c-2x-amd64-linux}
