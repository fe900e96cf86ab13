use super::*;

pub const NETWORK: &str = "/subscriptions/s/resourceGroups/MC_demo/providers/Microsoft.Network/virtualNetworks";

/// The least that `tenon run` needs, and then these, by variable.
pub fn parse(more: &[(&str, &str)]) -> Result<Options, Error> {
    let subnet = format!("{NETWORK}/aks-vnet-12345678/subnets/aks-subnet");
    let least = [
        ("ARM_SUBSCRIPTION_ID", "s"),
        ("LOCATION", "EastUS"),
        ("CLUSTER_NAME", "demo"),
        ("ARM_RESOURCE_GROUP", "demo"),
        ("AZURE_NODE_RESOURCE_GROUP", "MC_demo"),
        ("AKS_MACHINES_POOL_NAME", "machines"),
        ("VNET_SUBNET_ID", &subnet),
    ];
    let flag = |variable| all().into_iter().find(|it| it.variable == variable).expect(variable).flag;
    Options::parse(&least.iter().chain(more).map(|(variable, value)| (flag(*variable), *value)).collect())
}

#[test]
fn an_inherited_deployment_is_told_what_has_no_effect() {
    assert_eq!(parse(&[]).unwrap().notices, [""; 0]);
    let inherited = [
        ("PROVISION_MODE", "aksscriptless"),
        ("KUBELET_BOOTSTRAP_TOKEN", "abcdef.secret"),
        ("NODE_OSDISK_DISKENCRYPTIONSET_ID", "set"),
        ("USE_SIG", "false"),
    ];
    let options = parse(&inherited).unwrap();
    assert_eq!(options.notices.len(), inherited.len());
    for ((variable, _), notice) in inherited.iter().zip(&options.notices) {
        assert!(notice.starts_with(variable), "{notice}");
    }
    assert!(!format!("{options:?}").contains("secret"));
}

#[test]
fn the_network_decides_the_pods_per_node() {
    for (plugin, mode, pods) in [("azure", "overlay", 250), ("azure", "", 30), ("azure", "none", 30), ("none", "", 250)]
    {
        let options = parse(&[("NETWORK_PLUGIN", plugin), ("NETWORK_PLUGIN_MODE", mode)]).unwrap();
        assert_eq!(options.nodes.max_pods, pods, "{plugin} {mode}");
    }
}

#[test]
fn only_the_public_cloud_has_prices() {
    let has_prices = |more: &[_]| parse(more).unwrap().account.prices_url.is_some();
    assert!(has_prices(&[]) && has_prices(&[("ARM_CLOUD", "AZUREPUBLICCLOUD")]));
    assert!(!has_prices(&[("ARM_CLOUD", "AzureChinaCloud")]) && !has_prices(&[("AZURE_ENVIRONMENT_FILEPATH", "/f")]));
}

#[test]
fn a_bad_value_is_refused_by_name() {
    for (variable, value) in [
        ("AKS_MACHINES_POOL_NAME", ""),
        ("CLUSTER_NAME", "a/b"),
        ("ARM_RESOURCE_GROUP", ".."),
        ("LOCATION", "East US"),
        ("ARM_CLOUD", "Mars"),
        ("PROVISION_MODE", "fast"),
        ("NETWORK_PLUGIN", "kubenet"),
        ("VM_MEMORY_OVERHEAD_PERCENT", "7.5"),
        ("VM_MEMORY_OVERHEAD_PERCENT", "NaN"),
        ("VNET_SUBNET_ID", &format!("{NETWORK}/n/subnets/a?b")),
        ("ADDITIONAL_TAGS", "team"),
        ("ADDITIONAL_TAGS", "a/b=c"),
        ("ADDITIONAL_TAGS", "team=a,Team=b"),
    ] {
        let error = parse(&[(variable, value)]).expect_err(value).to_string();
        assert!(error.contains(variable), "{error}");
    }
}
