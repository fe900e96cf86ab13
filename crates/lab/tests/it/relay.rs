use std::path::Path;

use anyhow::Result;
use futures::{FutureExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, WatchEvent, WatchParams};
use kube::config::Kubeconfig;
use kube::{Client, Config, ResourceExt};
use serde_json::json;
use tenon_lab::{Lab, Options};

async fn config_maps(kubeconfig: &Path) -> Result<Api<ConfigMap>> {
    let mut config = Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig)?, &Default::default()).await?;
    config.proxy_url = None;
    Ok(Api::default_namespaced(Client::try_from(config)?))
}

#[tokio::test]
async fn open_connections_go_silent_while_new_ones_work() -> Result<()> {
    let lab = Lab::start(Options { relayed: true, ..Options::api_server_only() }).await?;
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["watch"]});
    let account = lab.kubeconfig_of("default", "watcher", &[("default".to_owned(), vec![rule])].into())?;
    let params = WatchParams::default().disable_bookmarks();
    let (earlier, later) = (config_maps(&account).await?, config_maps(&lab.relay()?.kubeconfig()).await?);
    let mut silenced = Box::pin(earlier.watch(&params, "0").await?);
    lab.relay()?.silence();

    let mut working = Box::pin(later.watch(&params, "0").await?);
    for name in ["first", "second"] {
        lab.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})).await?;
        assert!(matches!(working.try_next().await?, Some(WatchEvent::Added(map)) if map.name_any() == name));
    }
    assert!(silenced.try_next().now_or_never().is_none(), "a silent watch delivered an event or ended");

    lab.relay()?.resume();
    assert!(matches!(silenced.try_next().await?, Some(WatchEvent::Added(map)) if map.name_any() == "first"));
    Ok(())
}
