//! The status of an EC2NodeClass, as Karpenter stores it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenon_provider::{Labels, Operator, Requirement};

/// What the spec's selectors find now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The subnets, those with most free addresses first.
    #[serde(default)]
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    pub subnets: Vec<Subnet>,
    /// The security groups.
    #[serde(default)]
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    pub security_groups: Vec<SecurityGroup>,
    /// The images. An instance type boots the first whose requirements it meets.
    #[serde(default)]
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    pub amis: Vec<Ami>,
    /// The capacity reservations.
    #[serde(default)]
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    pub capacity_reservations: Vec<CapacityReservation>,
    /// The instance profile that new instances get.
    pub instance_profile: Option<String>,
}

impl Status {
    /// The image that an instance type with these labels boots.
    pub fn ami_for(&self, labels: &Labels) -> Option<&Ami> {
        self.amis.iter().find(|ami| ami.requirements.iter().all(|requirement| requirement.matches(labels)))
    }
}

/// One subnet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Subnet {
    /// Its ID.
    pub id: String,
    /// Its zone's name.
    pub zone: String,
    /// Its zone's ID, which is the same in every account.
    #[serde(rename = "zoneID", default, skip_serializing_if = "String::is_empty")]
    pub zone_id: String,
}

/// One security group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecurityGroup {
    /// Its ID.
    pub id: String,
    /// Its name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
}

/// One image. It is listed once for each set of requirements.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ami {
    /// Its ID.
    pub id: String,
    /// Its name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Whether its owner has deprecated it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deprecated: bool,
    /// What an instance type's labels must meet.
    pub requirements: Vec<AmiRequirement>,
}

/// A condition on one label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct AmiRequirement {
    /// The label's key.
    pub key: String,
    /// How the label is compared.
    #[schemars(with = "String")]
    pub operator: Operator,
    /// What it is compared with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub values: Vec<String>,
}

impl AmiRequirement {
    fn matches(&self, labels: &Labels) -> bool {
        Requirement::new(&self.key, self.operator, &self.values).matches(labels)
    }
}

/// One capacity reservation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CapacityReservation {
    /// Its ID.
    #[schemars(pattern("^cr-[0-9a-z]+$"))]
    pub id: String,
    /// Its zone's name.
    pub availability_zone: String,
    /// The instance type that it holds.
    pub instance_type: String,
    /// Whether it takes any matching instance, or only those that name it.
    #[schemars(extend("enum" = ["open", "targeted"]))]
    pub instance_match_criteria: String,
    /// The account that owns it.
    #[serde(rename = "ownerID")]
    #[schemars(pattern("^[0-9]{12}$"))]
    pub owner_id: String,
    /// When it ends, if it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub end_time: Option<jiff::Timestamp>,
    /// A capacity block's instances are terminated before it ends.
    #[serde(default = "default_type")]
    #[schemars(extend("enum" = ["default", "capacity-block"]))]
    pub reservation_type: String,
    /// Whether its owner can take it back.
    #[serde(default)]
    #[schemars(skip_serializing_if = "std::ops::Not::not")]
    pub interruptible: bool,
    /// Nothing is launched in an expiring one.
    #[serde(default = "active")]
    #[schemars(extend("enum" = ["active", "expiring"]))]
    pub state: String,
}

fn default_type() -> String {
    "default".into()
}

fn active() -> String {
    "active".into()
}
