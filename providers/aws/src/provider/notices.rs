//! Reads what EventBridge puts in the interruption queue.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use tenon_provider::{Interruption, Measurement, Response};

pub const SPOT_INTERRUPTED: &str = "SpotInterrupted";
pub const RESERVATION_INTERRUPTED: &str = "CapacityReservationInstanceInterrupted";
pub const UNHEALTHY: &str = "InstanceUnhealthy";
const REBALANCE: &str = "SpotRebalanceRecommendation";
const STOPPING: &str = "InstanceStopping";
const TERMINATING: &str = "InstanceTerminating";

#[derive(Deserialize)]
struct Event {
    source: String,
    #[serde(rename = "detail-type")]
    kind: String,
    detail: Detail,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Detail {
    #[serde(rename = "instance-id")]
    instance: String,
    state: String,
    service: String,
    event_type_category: String,
    affected_entities: Vec<Entity>,
}

#[derive(Deserialize)]
struct Entity {
    #[serde(rename = "entityValue")]
    instance: String,
}

pub fn about(instance: &str, reason: &'static str, message: &str, response: Response) -> Interruption {
    Interruption { instance: instance.into(), reason, message: message.into(), response, sold_out: Vec::new() }
}

/// `notices` are what [`read`] made of the message.
pub fn measure(body: &str, notices: &[Interruption]) -> Measurement {
    let kind = match notices.first().map(|it| it.reason) {
        Some(SPOT_INTERRUPTED) => "spot_interrupted",
        Some(RESERVATION_INTERRUPTED) => "capacity_reservation_interrupted",
        Some(REBALANCE) => "rebalance_recommendation",
        Some(STOPPING) => "instance_stopped",
        Some(TERMINATING) => "instance_terminated",
        Some(UNHEALTHY) => "scheduled_change",
        _ => "no_op",
    };
    let time = serde_json::from_str::<Value>(body).ok().and_then(|event| event["time"].as_str()?.parse().ok());
    let age = time.map(|time| Timestamp::now().duration_since(time).try_into().unwrap_or_default());
    Measurement::MessageReceived { kind, age }
}

/// Events of other kinds give nothing.
pub fn read(body: &str) -> Result<Vec<Interruption>, serde_json::Error> {
    let Event { source, kind, detail } = serde_json::from_str(body)?;
    let (reason, message, response) = match (&*source, &*kind, &*detail.state.to_lowercase()) {
        ("aws.ec2", "EC2 Spot Instance Interruption Warning", _) => {
            (SPOT_INTERRUPTED, "EC2 takes this spot instance back within two minutes", Response::Drain)
        }
        ("aws.ec2", "EC2 Capacity Reservation Instance Interruption Warning", _) => {
            (RESERVATION_INTERRUPTED, "The owner of the capacity reservation is taking it back", Response::Drain)
        }
        ("aws.ec2", "EC2 Instance Rebalance Recommendation", _) => {
            (REBALANCE, "EC2 may interrupt this spot instance soon", Response::Nothing)
        }
        ("aws.ec2", "EC2 Instance State-change Notification", "stopping" | "stopped") => {
            (STOPPING, "The instance is stopping", Response::Drain)
        }
        ("aws.ec2", "EC2 Instance State-change Notification", "shutting-down" | "terminated") => {
            (TERMINATING, "The instance is terminating", Response::Drain)
        }
        ("aws.health", "AWS Health Event", _)
            if detail.service == "EC2" && detail.event_type_category == "scheduledChange" =>
        {
            (UNHEALTHY, "AWS has scheduled maintenance for the instance", Response::Drain)
        }
        _ => return Ok(Vec::new()),
    };
    let instances = detail.affected_entities.into_iter().map(|entity| entity.instance).chain([detail.instance]);
    Ok(instances.filter(|id| !id.is_empty()).map(|id| about(&id, reason, message, response)).collect())
}
