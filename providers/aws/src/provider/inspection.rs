//! What a read-only provider does where resolving a class would make something, or where only a leader would find out.

use serde_json::{Value, json};
use tenon_provider::{Condition, Error};

use super::{Ec2, template::Template};
use crate::{api::ApiError, settings::INTERRUPTION_QUEUE};

impl Ec2 {
    /// It reads no message, which would hide that from Karpenter.
    pub(super) async fn queue_condition(&self) -> Result<Option<Condition>, Error> {
        const NAME: &str = "InterruptionQueueReady";
        let Some(queue) = self.options.interruption_queue.as_ref().filter(|_| self.api.is_read_only) else {
            return Ok(None);
        };
        Ok(Some(match self.api.queue_url(queue).await {
            Ok(_) => Condition::met(NAME),
            Err(error) if error.is_transient() => return Err(error.into()),
            Err(error) => {
                let advice = format!("name a queue in this region that the controller's role may use: {error}");
                Condition::unmet(NAME, "QueueUnusable", INTERRUPTION_QUEUE.invalid(advice).to_string())
            }
        }))
    }
}

/// Makes a request for an instance stand without the template that it names.
pub(super) fn inline(template: &Template, run: &mut Value) {
    run["LaunchTemplate"] = Value::Null;
    for field in ["ImageId", "IamInstanceProfile", "BlockDeviceMapping", "MetadataOptions"] {
        run[field] = template.data[field].clone();
    }
}

/// Karpenter's policy allows a fleet by its template's tags, so a refusal proves nothing while there is no template.
pub(super) fn doubt_fleet(error: &ApiError) {
    tracing::warn!(%error, "cannot confirm the permission to ec2:CreateFleet without making a launch template");
}

pub(super) fn as_dry_run(mut input: Value) -> Value {
    input["DryRun"] = json!(true);
    input
}
