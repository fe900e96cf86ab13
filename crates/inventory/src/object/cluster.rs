//! Nodes, pods' owners, and the policies that fill in pods.

use tenon_api::NodeTaint;
use tenon_model::{Labels, Text};

use super::{Amount, Amounts, Condition, LabelSelector, Metadata, NodeMetadata, PodTemplate, Toleration, wire::wire};

wire! {
    struct Node {
        metadata: NodeMetadata,
        spec: NodeSpec,
        status: NodeStatus,
    }

    struct NodeSpec {
        #[serde(rename = "providerID")]
        provider_id: Text,
        taints: Vec<NodeTaint>,
        unschedulable: bool,
    }

    struct NodeStatus {
        phase: Text,
        capacity: Amounts,
        allocatable: Amounts,
        conditions: Vec<Condition>,
        node_info: NodeInfo,
    }

    struct NodeInfo {
        kubelet_version: Text,
    }

    struct Namespace {
        metadata: Metadata,
    }

    struct DaemonSet {
        metadata: Metadata,
        spec: DaemonSetSpec,
    }

    struct DaemonSetSpec {
        template: PodTemplate,
    }

    /// A Service or a ReplicationController.
    struct SelectsByLabels {
        metadata: Metadata,
        spec: LabelsSpec,
    }

    struct LabelsSpec {
        selector: Labels,
    }

    /// A Deployment, a ReplicaSet or a StatefulSet.
    struct Workload {
        metadata: Metadata,
        spec: WorkloadSpec,
    }

    struct WorkloadSpec {
        selector: LabelSelector,
        replicas: Option<i32>,
        template: Option<PodTemplate>,
    }

    /// An object of the kind PodTemplate.
    struct NamedTemplate {
        metadata: NamedTemplateMetadata,
        template: PodTemplate,
    }

    struct NamedTemplateMetadata {
        name: Text,
        namespace: Text,
        uid: Text,
        resource_version: Text,
        generation: Option<i64>,
    }

    struct PodDisruptionBudget {
        metadata: Metadata,
        spec: BudgetSpec,
        status: BudgetStatus,
    }

    struct BudgetSpec {
        selector: Option<LabelSelector>,
        min_available: Option<Amount>,
        max_unavailable: Option<Amount>,
        unhealthy_pod_eviction_policy: Text,
    }

    struct BudgetStatus {
        disruptions_allowed: Option<i32>,
    }

    struct PriorityClass {
        metadata: Metadata,
        value: i32,
        global_default: bool,
    }

    struct LimitRange {
        metadata: Metadata,
        spec: LimitRangeSpec,
    }

    struct LimitRangeSpec {
        limits: Vec<LimitRangeItem>,
    }

    struct LimitRangeItem {
        r#type: Text,
        default: Amounts,
        default_request: Amounts,
        max: Amounts,
        min: Amounts,
    }

    struct RuntimeClass {
        metadata: Metadata,
        overhead: RuntimeOverhead,
        scheduling: RuntimeScheduling,
    }

    struct RuntimeOverhead {
        pod_fixed: Amounts,
    }

    struct RuntimeScheduling {
        node_selector: Labels,
        tolerations: Vec<Toleration>,
    }
}
