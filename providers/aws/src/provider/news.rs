//! Reads what EventBridge puts in the interruption queue.

use serde::Deserialize;
use tenon_provider::{Interruption, Response};

pub const SPOT_INTERRUPTED: &str = "SpotInterrupted";
pub const RESERVATION_INTERRUPTED: &str = "CapacityReservationInstanceInterrupted";
pub const UNHEALTHY: &str = "InstanceUnhealthy";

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
            ("SpotRebalanceRecommendation", "EC2 may interrupt this spot instance soon", Response::Nothing)
        }
        ("aws.ec2", "EC2 Instance State-change Notification", "stopping" | "stopped") => {
            ("InstanceStopping", "The instance is stopping", Response::Drain)
        }
        ("aws.ec2", "EC2 Instance State-change Notification", "shutting-down" | "terminated") => {
            ("InstanceTerminating", "The instance is terminating", Response::Drain)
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
