//! A taint's life from each level, and which level wins.

use anyhow::{Result, ensure};

use super::{
    Management,
    place::{By, Level, Role},
    site::Site,
    site_nodes::UNINITIALIZED,
};

/// Each step is a list, and what the Node then has of it. `step` shows that a list which changes nothing else has arrived.
const LIFE: [(&[&str], &[&str]); 6] = [
    (&["a=1:NoSchedule"], &["a=1:NoSchedule"]),
    (&["a=2:NoSchedule"], &["a=2:NoSchedule"]),
    (&["a=2:PreferNoSchedule", "late:NoSchedule once"], &["a=2:PreferNoSchedule"]),
    (&["a=3:PreferNoSchedule once", "step:NoSchedule"], &["a=2:PreferNoSchedule", "step:NoSchedule"]),
    (&["a=3:PreferNoSchedule"], &["a=3:PreferNoSchedule"]),
    (&[], &[]),
];

/// Add, change, mode switch and removal, for every role below `level`.
pub async fn life(management: &Management, level: Level, by: By) -> Result<()> {
    let roles: Vec<_> = Role::ALL.into_iter().filter(|role| role.has(level)).collect();
    let mut site = Site::new(management, &format!("{level:?}-{by:?}").to_lowercase(), &roles).await?;
    // Each role has keys of its own, so that a list which reaches the wrong branch shows.
    let own =
        |role: Role, list: &[&str]| list.iter().map(|entry| format!("{}/{entry}", role.as_str())).collect::<Vec<_>>();
    let expected = |role, list: &[&str]| {
        [own(role, list), own(role, &["boot:NoSchedule"]), vec!["foreign:NoSchedule".into()]].concat()
    };
    let mut registered = Vec::new();
    for &role in &roles {
        site.set(level, role, by, &borrowed(&own(role, &["first:NoSchedule", "boot:NoSchedule once"]))).await?;
        site.register(&site.name(role), &[]).await?;
    }
    for &role in &roles {
        // A Node in service counts as initialized; a new one does not.
        site.gets(&site.name(role), &borrowed(&own(role, &["first:NoSchedule"]))).await?;
        registered.push(site.register_again(&site.name(role), &[UNINITIALIZED, "foreign:NoSchedule"]).await?);
        site.gets(&site.name(role), &borrowed(&expected(role, &["first:NoSchedule"]))).await?;
        let source = site.stored(level, role)?;
        let source = format!("{} default/{}", source["kind"].as_str().unwrap_or_default(), crate::run::name(&source));
        let sources = site.node(&site.name(role)).await?.metadata.annotations.unwrap_or_default();
        let sources = sources.get("internal.tenon.sh/taint-sources");
        ensure!(sources.is_some_and(|sources| sources.contains(&source)), "{sources:?} does not name {source}");
    }
    for (list, result) in LIFE {
        for &role in &roles {
            site.set(level, role, by, &borrowed(&own(role, list))).await?;
        }
        for &role in &roles {
            site.gets(&site.name(role), &borrowed(&expected(role, result))).await?;
        }
    }
    for (&role, before) in roles.iter().zip(registered) {
        ensure!(site.node(&site.name(role)).await?.metadata.uid == before.metadata.uid, "a Node was replaced");
    }
    site.is_unwritten().await
}

fn borrowed(list: &[String]) -> Vec<&str> {
    list.iter().map(String::as_str).collect()
}

pub async fn the_topology_replaces_the_class(management: &Management, by: By) -> Result<()> {
    let roles = [Role::ControlPlane, Role::Deployment, Role::Pool];
    let mut site = Site::new(management, &format!("replace-{by:?}").to_lowercase(), &roles).await?;
    for role in roles {
        let node = site.name(role);
        site.register(&node, &[]).await?;
        site.set(Level::Class, role, by, &["class:NoSchedule", "both=class:NoSchedule"]).await?;
        site.gets(&node, &["class:NoSchedule", "both=class:NoSchedule"]).await?;
        site.set(Level::Topology, role, by, &["both=cluster:NoSchedule"]).await?;
        site.gets(&node, &["both=cluster:NoSchedule"]).await?;
        site.set(Level::Topology, role, by, &[]).await?;
        site.gets(&node, &["class:NoSchedule", "both=class:NoSchedule"]).await?;
    }
    Ok(())
}

pub async fn the_field_wins_a_clash(management: &Management) -> Result<()> {
    let (role, node) = (Role::Deployment, "clash-deployment");
    let mut site = Site::new(management, "clash", &[role]).await?;
    site.register(node, &[]).await?;
    site.set(Level::Topology, role, By::Annotation, &["a=annotation:NoSchedule", "b:NoSchedule"]).await?;
    site.set(Level::Owner, role, By::Field, &["a=field:NoSchedule"]).await?;
    site.gets(node, &["a=field:NoSchedule", "b:NoSchedule"]).await
}

pub async fn an_edit_reaches_old_machine_sets(management: &Management, by: By) -> Result<()> {
    let role = Role::Deployment;
    let mut site = Site::new(management, &format!("rollout-{by:?}").to_lowercase(), &[role]).await?;
    let (old, new) = (site.name(role), format!("{}-new", site.builder.cluster));
    site.edit(Level::Owner, role, |deployment| deployment["spec"]["template"]["spec"]["version"] = "v1.35.0".into())
        .await?;
    let set = site.apply(site.builder.machine_set(&new, &site.stored(Level::Owner, role)?)).await?;
    site.apply(site.builder.machine(&new, Some(&set))).await?;
    for node in [&old, &new] {
        site.register(node, &[]).await?;
    }
    for list in [&["a=1:NoSchedule"][..], &["a=2:NoSchedule"], &[]] {
        site.set(Level::Owner, role, by, list).await?;
        site.gets(&old, list).await?;
        site.gets(&new, list).await?;
    }
    site.is_unwritten().await
}

pub async fn any_control_plane_will_do(management: &Management) -> Result<()> {
    let (role, node) = (Role::ControlPlane, "other-control");
    management.lab.apply(&crate::cluster_api::crds::small("LabControlPlane", management.version)).await?;
    let mut site = Site::with(management, "other", &[role], "LabControlPlane", &management.kubeconfig).await?;
    site.register(node, &[]).await?;
    for (by, list) in
        [(By::Field, "node-role.kubernetes.io/control-plane:NoSchedule"), (By::Annotation, "a:NoSchedule")]
    {
        site.set(Level::Owner, role, by, &[list]).await?;
        site.gets(node, &[list]).await?;
        site.set(Level::Owner, role, by, &[]).await?;
        site.gets(node, &[]).await?;
    }
    Ok(())
}

pub async fn a_pool_class_with_the_field_is_warned_about(management: &Management) -> Result<()> {
    let mut site = Site::new(management, "warn", &[Role::Pool]).await?;
    site.register("warn-pool", &[]).await?;
    site.set(Level::Class, Role::Pool, By::Field, &["a:NoSchedule"]).await?;
    site.warned("MachinePoolTaintsField", "ClusterClass", "tenon.sh/taints").await
}
