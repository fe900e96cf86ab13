//! What EventBridge sends to the queue.

use jiff::Timestamp;
use serde_json::json;

use crate::{ACCOUNT, Account, REGION};

#[derive(Clone, Copy, Debug)]
pub enum Event {
    SpotInterruption,
    Rebalance,
    /// The new state, such as `stopping`.
    StateChange(&'static str),
    ScheduledChange,
    ReservationInterruption,
}

impl Account {
    /// Queues an event about an instance, given by its ID or its provider ID. The instance itself does not change.
    pub fn announce(&mut self, event: Event, instance: &str) {
        let id = instance.rsplit('/').next().unwrap_or(instance);
        let ending = json!({"instance-id": id, "instance-action": "terminate"});
        let (source, kind, detail) = match event {
            Event::SpotInterruption => ("aws.ec2", "EC2 Spot Instance Interruption Warning", ending),
            Event::Rebalance => ("aws.ec2", "EC2 Instance Rebalance Recommendation", json!({"instance-id": id})),
            Event::StateChange(state) => {
                ("aws.ec2", "EC2 Instance State-change Notification", json!({"instance-id": id, "state": state}))
            }
            Event::ReservationInterruption => {
                ("aws.ec2", "EC2 Capacity Reservation Instance Interruption Warning", ending)
            }
            Event::ScheduledChange => {
                let detail = json!({
                    "service": "EC2",
                    "eventTypeCode": "AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED",
                    "eventTypeCategory": "scheduledChange",
                    "affectedEntities": [{"entityValue": id}],
                });
                ("aws.health", "AWS Health Event", detail)
            }
        };
        let body = json!({
            "version": "0",
            "id": self.new_id("event"),
            "detail-type": kind,
            "source": source,
            "account": ACCOUNT,
            "time": format!("{:.0}", Timestamp::now()),
            "region": REGION,
            "resources": [format!("arn:aws:ec2:{REGION}:{ACCOUNT}:instance/{id}")],
            "detail": detail,
        });
        self.send(&body.to_string());
    }
}
