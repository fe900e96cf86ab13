# Where Karpenter's charts have a value, it has the same name here. No value is evaluated as a template.

# Required: aws, azure, cluster-api or kwok.
provider: ""
# Run one replica of `tenon run --shadow`, with permissions only to read, and without CRDs or an uninstall hook.
shadow: false

nameOverride: ""
fullnameOverride: ""
# For every object of the release.
additionalLabels: {}
additionalAnnotations: {}

serviceAccount:
  # To keep Karpenter's cloud identity, install in its namespace with `create: false` and `name: karpenter`.
  create: true
  name: ""
  annotations: {}
rbac:
  # Allow tenon.sh/surge, which patches Deployments and pods in every namespace.
  surge: false
additionalClusterRoleRules: []

crds:
  # Create those that the cluster lacks. None is ever changed or deleted, and `helm template` prints none.
  create: true
# Have `helm uninstall` run `tenon stop` before it removes the controller, and `tenon release` afterwards.
releaseOnUninstall: true

logLevel: info
logOutputPaths: [stdout]

# An empty setting leaves Tenon's default. Any other variable goes in controller.env, which wins over these.
settings:
  # Remove and replace no node for being empty, underutilized or drifted.
  pauseDisruption: false
  steering: true
  consolidationThreshold: ""
  batchMaxDuration: ""
  batchIdleDuration: ""
  preferencePolicy: ""
  minValuesPolicy: ""
  # kube-scheduler's podTopologySpread.defaultConstraints, as YAML in a string.
  schedulerConfig: ""
  featureGates:
    capacityBuffer: false
    nodeOverlay: false
    nodeRepair: false
    reservedCapacity: true
    spotToSpotConsolidation: false
    staticCapacity: false
  # For aws and azure. The name is required.
  clusterName: ""
  vmMemoryOverheadPercent: ""
  # For aws.
  clusterEndpoint: ""
  clusterCABundle: ""
  interruptionQueue: ""
  isolatedVPC: ""
  eksControlPlane: ""
  reservedENIs: ""
  disableDryRun: ""
  amiRefreshInterval: ""
  subnetRefreshInterval: ""
  # For azure: tags for every node.
  tags: {}

clusterAPI:
  # This cluster's Cluster object, as NAMESPACE/NAME. Permissions to Machines end at that namespace.
  # Required unless kubeconfigSecret is set.
  cluster: ""
  # A Secret whose key `value` is the kubeconfig of a separate management cluster.
  kubeconfigSecret: ""

imagePullPolicy: IfNotPresent
imagePullSecrets: []
controller:
  # Turn it off in a management cluster that needs only `propagate`.
  enabled: true
  containerName: controller
  image:
    # Required.
    repository: ""
    # The default is the chart's appVersion.
    tag: ""
    digest: ""
  env: []
  envFrom: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  securityContext:
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    readOnlyRootFilesystem: true
  extraVolumeMounts: []
  sidecarContainer: []
  sidecarVolumeMounts: []
  metrics: {port: 8080}
  healthProbe: {port: 8081}
extraVolumes: []
initContainers: []
hostNetwork: false

# `tenon propagate`, for a Cluster API management cluster, with a ServiceAccount of its own.
propagate:
  enabled: false
  # Set one of these: the only namespace to serve, or all, for which Tenon may read every Secret in the cluster.
  namespace: ""
  allNamespaces: false
  noExecuteBudget: 10%
  syncAutoscalerTaints: false
  env: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}

# The rest applies to both Deployments.
replicas: 2
revisionHistoryLimit: 10
strategy:
  rollingUpdate: {maxUnavailable: 1}
podDisruptionBudget:
  maxUnavailable: 1
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
priorityClassName: system-cluster-critical
# Tenon takes up to 25 s to stop, and then releases the Lease.
terminationGracePeriodSeconds: 35
schedulerName: ""
# Use Default if the cluster's DNS runs on nodes that Tenon launches.
dnsPolicy: ClusterFirst
dnsConfig: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
# A term or a constraint without a labelSelector gets the Deployment's own.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: karpenter.sh/nodepool, operator: DoesNotExist}
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}

service:
  annotations: {}
# The metrics name every pod and node, and need no credentials. This admits only the probes, and metricsFrom.
networkPolicy:
  enabled: false
  # NetworkPolicy peers, such as {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}.
  metricsFrom: []
# This and prometheusRule need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  additionalLabels: {}
  relabelings: []
  metricRelabelings: []
  # Further fields of the endpoint, such as `interval`.
  endpointConfig: {}
  sampleLimit: null
prometheusRule:
  enabled: false
  additionalLabels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  additionalLabels:
    grafana_dashboard: "1"
