//! The fields of Kubernetes' workloads that decide where pods go.

pub struct Fields {
    /// Fields whose insides are not checked.
    pub plain: &'static [&'static str],
    pub nested: &'static [(&'static str, &'static Fields)],
    /// No other field exists. If not, only a near miss of a listed one is an error.
    pub complete: bool,
}

const fn only(plain: &'static [&'static str], nested: &'static [(&'static str, &'static Fields)]) -> Fields {
    Fields { plain, nested, complete: true }
}

const fn some(plain: &'static [&'static str], nested: &'static [(&'static str, &'static Fields)]) -> Fields {
    Fields { plain, nested, complete: false }
}

/// Where fields that are often indented wrongly belong.
pub const RIGHT_PLACES: [(&str, &str); 11] = [
    ("affinity", "the pod's spec"),
    ("containers", "the pod's spec"),
    ("nodeSelector", "the pod's spec"),
    ("tolerations", "the pod's spec"),
    ("topologySpreadConstraints", "the pod's spec"),
    ("nodeAffinity", "the pod's spec.affinity"),
    ("podAffinity", "the pod's spec.affinity"),
    ("podAntiAffinity", "the pod's spec.affinity"),
    ("requests", "the container's resources"),
    ("resources", "a container"),
    ("replicas", "the workload's spec"),
];

const HEADER: &[&str] = &["apiVersion", "kind", "status"];
pub const CUSTOM: Fields = only(&["apiVersion", "kind", "status", "spec"], &[("metadata", &METADATA)]);
pub const POD: Fields = some(HEADER, &[("metadata", &METADATA), ("spec", &POD_SPEC)]);
pub const POD_TEMPLATE: Fields = only(&["apiVersion", "kind"], &[("metadata", &METADATA), ("template", &POD)]);
pub const WORKLOAD: Fields = some(HEADER, &[("metadata", &METADATA), ("spec", &WORKLOAD_SPEC)]);
pub const CRON_JOB: Fields =
    some(HEADER, &[("metadata", &METADATA), ("spec", &some(&["suspend"], &[("jobTemplate", &WORKLOAD)]))]);

const METADATA: Fields = some(&["name", "generateName", "namespace", "labels", "annotations"], &[]);

const WORKLOAD_SPEC: Fields = some(
    &["replicas", "selector", "parallelism", "completions", "suspend", "ordinals", "volumeClaimTemplates"],
    &[("template", &POD)],
);

const POD_SPEC: Fields = some(
    &[
        "hostNetwork",
        "nodeName",
        "nodeSelector",
        "overhead",
        "priority",
        "priorityClassName",
        "resourceClaims",
        "runtimeClassName",
        "schedulingGates",
    ],
    &[
        ("affinity", &AFFINITY),
        ("containers", &CONTAINER),
        ("initContainers", &CONTAINER),
        ("resources", &RESOURCES),
        ("tolerations", &only(&["key", "operator", "value", "effect", "tolerationSeconds"], &[])),
        ("topologySpreadConstraints", &SPREAD),
        ("volumes", &some(&["ephemeral"], &[("persistentVolumeClaim", &only(&["claimName", "readOnly"], &[]))])),
    ],
);

const CONTAINER: Fields = some(
    &["name", "image", "restartPolicy"],
    &[("resources", &RESOURCES), ("ports", &some(&["containerPort", "hostPort", "hostIP", "protocol"], &[]))],
);

const AMOUNTS: Fields = some(&["cpu", "memory", "ephemeral-storage"], &[]);
const RESOURCES: Fields = only(&["claims"], &[("requests", &AMOUNTS), ("limits", &AMOUNTS)]);

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

const AFFINITY: Fields =
    only(&[], &[("nodeAffinity", &NODE_AFFINITY), ("podAffinity", &POD_AFFINITY), ("podAntiAffinity", &POD_AFFINITY)]);

const NODE_AFFINITY: Fields = only(
    &[],
    &[
        (REQUIRED, &only(&[], &[("nodeSelectorTerms", &NODE_TERM)])),
        (PREFERRED, &only(&["weight"], &[("preference", &NODE_TERM)])),
    ],
);

const POD_AFFINITY: Fields =
    only(&[], &[(REQUIRED, &POD_TERM), (PREFERRED, &only(&["weight"], &[("podAffinityTerm", &POD_TERM)]))]);

const NODE_TERM: Fields = only(&[], &[("matchExpressions", &EXPRESSION), ("matchFields", &EXPRESSION)]);
const EXPRESSION: Fields = only(&["key", "operator", "values"], &[]);
const SELECTOR: Fields = only(&["matchLabels"], &[("matchExpressions", &EXPRESSION)]);

const POD_TERM: Fields = only(
    &["topologyKey", "namespaces", "matchLabelKeys", "mismatchLabelKeys"],
    &[("labelSelector", &SELECTOR), ("namespaceSelector", &SELECTOR)],
);

const SPREAD: Fields = only(
    &[
        "maxSkew",
        "minDomains",
        "topologyKey",
        "whenUnsatisfiable",
        "matchLabelKeys",
        "nodeAffinityPolicy",
        "nodeTaintsPolicy",
    ],
    &[("labelSelector", &SELECTOR)],
);
