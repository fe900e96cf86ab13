//! Describes what only the test can change.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{listing::Listing, tag_set, zone_id};
use crate::{
    ACCOUNT, Account, Image, InstanceType, REGION, Reservation, Subnet,
    query::{text, texts},
    reply::{Refusal, Reply, time},
    seed::{AMAZON, VPC},
};

pub fn types(account: &mut Account, request: &Value) -> Reply {
    let filters = &[
        ("instance-type", "instanceType"),
        ("supported-virtualization-type", "supportedVirtualizationTypes"),
        ("supported-usage-class", "supportedUsageClasses"),
        ("processor-info.supported-architecture", "processorInfo/supportedArchitectures"),
    ];
    let listing =
        Listing { set: "instanceTypeSet", keys: &[("InstanceType", "instanceType", "InvalidInstanceType")], filters };
    listing.reply(request, account.types.iter().map(InstanceType::describe), account.page_size)
}

pub fn offerings(account: &mut Account, request: &Value) -> Reply {
    let location_type = request["LocationType"].as_str().unwrap_or("region");
    let offered = account.types.iter().flat_map(|kind| {
        let locations = match location_type {
            "region" => vec![REGION],
            "availability-zone" => kind.zones.clone(),
            _ => kind.zones.iter().filter_map(|zone| zone_id(zone)).collect(),
        };
        locations
            .into_iter()
            .map(|at| json!({"instanceType": kind.name, "locationType": location_type, "location": at}))
    });
    let filters = &[("instance-type", "instanceType"), ("location", "location")];
    Listing { set: "instanceTypeOfferingSet", keys: &[], filters }.reply(request, offered, account.page_size)
}

pub fn images(account: &mut Account, request: &Value) -> Reply {
    let owners = texts(&request["Owner"]);
    let is_listed = |image: &&Image| {
        let names =
            |owner: &&str| [(ACCOUNT, "self"), (AMAZON, "amazon"), (owner, owner)].contains(&(&image.owner, owner));
        let is_current = image.deprecated.is_none_or(|from| from > Timestamp::now());
        (owners.is_empty() || owners.iter().any(names))
            && (is_current
                || image.owner == ACCOUNT
                || request["IncludeDeprecated"] == true
                || request["ImageId"].is_array())
    };
    let describe = |image: &Image| {
        json!({
            "imageId": image.id,
            "name": image.name,
            "imageState": "available",
            "imageOwnerId": image.owner,
            "imageOwnerAlias": (image.owner == AMAZON).then_some("amazon"),
            "architecture": image.architecture,
            "creationDate": time(image.created),
            "deprecationTime": image.deprecated.map(time),
            "rootDeviceName": "/dev/xvda",
            "rootDeviceType": "ebs",
            "virtualizationType": "hvm",
            "tagSet": tag_set(&image.tags),
        })
    };
    let filters = &[
        ("image-id", "imageId"),
        ("name", "name"),
        ("state", "imageState"),
        ("architecture", "architecture"),
        ("owner-id", "imageOwnerId"),
        ("owner-alias", "imageOwnerAlias"),
    ];
    let listing = Listing { set: "imagesSet", keys: &[("ImageId", "imageId", "InvalidAMIID.NotFound")], filters };
    listing.reply(request, account.images.iter().filter(is_listed).map(describe), account.page_size)
}

pub fn subnets(account: &mut Account, request: &Value) -> Reply {
    let describe = |(index, subnet): (usize, &Subnet)| {
        json!({
            "subnetId": subnet.id,
            "state": "available",
            "vpcId": VPC,
            "cidrBlock": format!("10.{index}.0.0/19"),
            "availableIpAddressCount": subnet.free_addresses,
            "availabilityZone": subnet.zone,
            "availabilityZoneId": zone_id(&subnet.zone),
            "mapPublicIpOnLaunch": false,
            "ipv6Native": false,
            "tagSet": tag_set(&subnet.tags),
        })
    };
    let filters = &[
        ("subnet-id", "subnetId"),
        ("vpc-id", "vpcId"),
        ("state", "state"),
        ("availability-zone", "availabilityZone"),
    ];
    let listing = Listing { set: "subnetSet", keys: &[("SubnetId", "subnetId", "InvalidSubnetID.NotFound")], filters };
    listing.reply(request, account.subnets.iter().enumerate().map(describe), account.page_size)
}

pub fn security_groups(account: &mut Account, request: &Value) -> Reply {
    let groups = account.security_groups.iter();
    let groups = groups.map(
        |group| json!({"groupId": group.id, "groupName": group.name, "vpcId": VPC, "tagSet": tag_set(&group.tags)}),
    );
    let filters = &[("group-id", "groupId"), ("group-name", "groupName"), ("vpc-id", "vpcId")];
    let listing =
        Listing { set: "securityGroupInfo", keys: &[("GroupId", "groupId", "InvalidGroup.NotFound")], filters };
    listing.reply(request, groups, account.page_size)
}

/// Newest first. Each market's price changed an hour ago, and the older one shows unless `StartTime` is later than that.
pub fn spot_prices(account: &mut Account, request: &Value) -> Reply {
    let start = request["StartTime"].as_str().map(str::parse::<Timestamp>).transpose();
    let start = start.map_err(|error| Refusal::malformed("InvalidParameterValue", format!("StartTime: {error}")))?;
    let hours_ago = |hours| Timestamp::now() - jiff::SignedDuration::from_hours(hours);
    let records = [("Linux/UNIX", 1, 1.0), ("Windows", 1, 3.0), ("Linux/UNIX", 30, 0.1)];
    let records = records.into_iter().filter(|&(_, age, _)| age == 1 || start.is_none_or(|start| start < hours_ago(1)));
    let markets = || account.types.iter().flat_map(|kind| kind.zones.iter().map(move |zone| (kind, *zone)));
    let history = records.flat_map(|(product, age, factor)| {
        markets().map(move |(kind, zone)| {
            json!({
                "instanceType": kind.name,
                "availabilityZone": zone,
                "availabilityZoneId": zone_id(zone),
                "productDescription": product,
                "spotPrice": format!("{:.6}", kind.spot_price(zone) * factor),
                "timestamp": time(hours_ago(age)),
            })
        })
    });
    let keys = &[("InstanceType", "instanceType", ""), ("ProductDescription", "productDescription", "")];
    let filters = &[("product-description", "productDescription"), ("instance-type", "instanceType")];
    let mut reply = Listing { set: "spotPriceHistorySet", keys, filters }.reply(request, history, account.page_size)?;
    // The model says that the last page's token is the empty string.
    reply["nextToken"] = text(&reply["nextToken"]).to_owned().into();
    Ok(reply)
}

impl Account {
    pub(super) fn room_in(&self, reservation: &Reservation) -> usize {
        let live = self.instances.iter().filter(|instance| instance.is_live());
        reservation
            .count
            .saturating_sub(live.filter(|instance| instance.reservation.as_ref() == Some(&reservation.id)).count())
    }
}

pub fn reservations(account: &mut Account, request: &Value) -> Reply {
    let describe = |reservation: &Reservation| {
        json!({
            "capacityReservationId": reservation.id,
            "ownerId": ACCOUNT,
            "instanceType": reservation.instance_type,
            "instancePlatform": "Linux/UNIX",
            "availabilityZone": reservation.zone,
            "availabilityZoneId": zone_id(&reservation.zone),
            "tenancy": "default",
            "totalInstanceCount": reservation.count,
            "availableInstanceCount": account.room_in(reservation),
            "state": "active",
            "endDate": reservation.ends.map(time),
            "endDateType": if reservation.ends.is_some() { "limited" } else { "unlimited" },
            "instanceMatchCriteria": "targeted",
            "reservationType": if reservation.capacity_block { "capacity-block" } else { "default" },
            "interruptible": reservation.interruptible,
            "tagSet": tag_set(&reservation.tags),
        })
    };
    let keys = &[("CapacityReservationId", "capacityReservationId", "InvalidCapacityReservationId.NotFound")];
    let filters = &[("state", "state"), ("owner-id", "ownerId"), ("instance-match-criteria", "instanceMatchCriteria")];
    let listing = Listing { set: "capacityReservationSet", keys, filters };
    listing.reply(request, account.reservations.iter().map(describe), account.page_size)
}

pub fn placement_groups(account: &mut Account, request: &Value) -> Reply {
    let groups = account.placement_groups.iter().map(|group| {
        json!({
            "groupId": group.id,
            "groupName": group.name,
            "groupArn": format!("arn:aws:ec2:{REGION}:{ACCOUNT}:placement-group/{}", group.name),
            "state": "available",
            "strategy": group.strategy,
            "partitionCount": group.partitions,
            "spreadLevel": (group.strategy == "spread").then_some("rack"),
        })
    });
    let keys = &[
        ("GroupId", "groupId", "InvalidPlacementGroup.Unknown"),
        ("GroupName", "groupName", "InvalidPlacementGroup.Unknown"),
    ];
    let filters = &[("group-name", "groupName"), ("state", "state"), ("strategy", "strategy")];
    Listing { set: "placementGroupSet", keys, filters }.reply(request, groups, usize::MAX)
}
