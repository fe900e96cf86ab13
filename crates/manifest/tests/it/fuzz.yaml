# One of everything that a plan depends on. The fuzz tests damage it.
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata:
    name: default
    annotations:
      internal.tenon.sh/notes: '{"soldOut":[{"zone":"b","until":"2099-01-01T00:00:00Z"}]}'
  spec:
    weight: 10
    limits: {cpu: "100", memory: 400Gi, nodes: "20"}
    template:
      spec:
        expireAfter: 720h
        nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
        requirements:
          - {key: team, operator: Gt, values: ["1"]}
          - {key: node.kubernetes.io/instance-type, operator: Exists, minValues: 1}
- apiVersion: karpenter.sh/v1alpha1
  kind: NodeOverlay
  metadata: {name: discount}
  spec: {requirements: [], priceAdjustment: "-10%", capacity: {example.com/device: "4"}}
- apiVersion: autoscaling.x-k8s.io/v1beta1
  kind: CapacityBuffer
  metadata: {name: spare}
  spec: {podTemplateRef: {name: unit}, replicas: 2, percentage: 10, limits: {cpu: "1"}}
- apiVersion: v1
  kind: PodTemplate
  metadata: {name: unit}
  template: {spec: {tolerations: [{operator: Exists}], containers: [{resources: {requests: {cpu: 100m}}}]}}
- apiVersion: karpenter.sh/v1
  kind: NodeClaim
  metadata: {name: booting, labels: {karpenter.sh/nodepool: default}}
  spec:
    nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
    requirements: []
    resources: {requests: {cpu: "1"}}
- apiVersion: v1
  kind: Node
  metadata: {name: old, labels: {karpenter.sh/nodepool: default, topology.kubernetes.io/zone: a}}
  status: {capacity: {cpu: "2", memory: 4Gi}, allocatable: {cpu: "2", memory: 4Gi, pods: "10"}}
- apiVersion: storage.k8s.io/v1
  kind: CSINode
  metadata: {name: old}
  spec: {drivers: [{name: csi, allocatable: {count: 2}}]}
- apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata: {name: disk}
  provisioner: csi
  volumeBindingMode: WaitForFirstConsumer
- apiVersion: v1
  kind: Pod
  metadata: {name: running, labels: {app: web}}
  spec:
    nodeName: old
    overhead: {memory: 64Mi}
    containers: [{name: main, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web}
  spec: {selector: {matchLabels: {app: web}}, maxUnavailable: 1}
- apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: agent}
  spec: {template: {spec: {containers: [{name: main, resources: {requests: {cpu: 100m, memory: 64Mi}}}]}}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 7
    template:
      metadata: {labels: {app: web}}
      spec:
        priority: 5
        initContainers: [{name: proxy, restartPolicy: Always, resources: {requests: {cpu: 100m}}}]
        containers: [{name: main, resources: {requests: {cpu: 700m, memory: 1Gi, example.com/device: "1"}}}]
        topologySpreadConstraints:
          - maxSkew: 1
            minDomains: 1
            topologyKey: topology.kubernetes.io/zone
            whenUnsatisfiable: ScheduleAnyway
            labelSelector: {matchLabels: {app: web}}
          - maxSkew: 3
            topologyKey: kubernetes.io/hostname
            whenUnsatisfiable: DoNotSchedule
            labelSelector: {matchLabels: {app: web}}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db}
  spec:
    replicas: 3
    ordinals: {start: 1}
    volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: disk}}]
    template:
      spec:
        containers: [{name: main, ports: [{hostPort: 80}], resources: {limits: {cpu: "1", memory: 3Gi}}}]
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: team, operator: Lt, values: ["9"]}]}]
          podAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 50
                podAffinityTerm: {topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}}
- apiVersion: batch/v1
  kind: Job
  metadata: {name: batch}
  spec:
    parallelism: 12
    template: {spec: {containers: [{name: main, resources: {requests: {cpu: 300m, memory: 200Mi}}}]}}
