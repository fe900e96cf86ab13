//! The provider: an instance is a Node object with no machine behind it.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use jiff::SignedDuration;
use kube::{
    Client,
    api::{DeleteParams, GetParams, ListParams, ObjectList, PostParams},
    core::Request,
};
use serde::de::IgnoredAny;
use tenon_model::{Catalog, Text};
use tenon_provider::{Call, Claim, Error, Instance, NodeClass, NodeClassKind, Provider, RepairPolicy};
use tokio::task::AbortHandle;

use crate::{
    choice::{self, PROVIDER_ID_PREFIX},
    node::{self, Node},
    sold_out,
};

/// Launches simulated nodes. Something else, such as KWOK or `tenon lab`, must play their kubelets.
pub struct Kwok {
    client: Client,
    catalog: Arc<Catalog>,
    booting: Arc<Booting>,
}

/// Instances whose Node waits for `nodeRegistrationDelay`, by provider ID. A restart loses them.
#[derive(Default)]
struct Booting(Mutex<BTreeMap<Text, (Instance, AbortHandle)>>);

impl Booting {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Text, (Instance, AbortHandle)>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

fn nodes() -> Request {
    Request::new("/api/v1/nodes")
}

fn failure(error: impl ToString) -> Error {
    Error::Other(error.to_string())
}

fn api_failure(error: kube::Error) -> Error {
    match error {
        kube::Error::Api(status) if status.code == 404 => Error::NotFound,
        error => failure(error),
    }
}

async fn register(client: &Client, name: &str, instance: &Instance) -> Result<(), Error> {
    let body = node::manifest(name, instance).to_string().into_bytes();
    match client.request::<IgnoredAny>(nodes().create(&PostParams::default(), body).map_err(failure)?).await {
        Err(kube::Error::Api(status)) if status.code == 409 => Ok(()),
        result => result.map(drop).map_err(failure),
    }
}

fn registration_delay(class: &NodeClass) -> Result<Duration, Error> {
    let Some(text) = class.spec["nodeRegistrationDelay"].as_str() else { return Ok(Duration::ZERO) };
    let delay = text.parse::<SignedDuration>().ok().and_then(|delay| delay.try_into().ok());
    delay.ok_or_else(|| {
        failure(format!("KWOKNodeClass {}: write spec.nodeRegistrationDelay as 30s or 2m, not {text:?}", class.name))
    })
}

impl Kwok {
    pub fn new(client: Client, catalog: Catalog) -> Self {
        Self { client, catalog: Arc::new(catalog), booting: Arc::default() }
    }

    fn register_after(&self, delay: Duration, name: String, instance: &Instance) {
        self.booting.lock().entry(instance.provider_id.clone()).or_insert_with(|| {
            let (client, booting, joining) = (self.client.clone(), self.booting.clone(), instance.clone());
            let task = tokio::spawn(async move {
                // As a kubelet does, it keeps trying until the instance is deleted.
                const RETRY: Duration = Duration::from_secs(5);
                tokio::time::sleep(delay).await;
                while register(&client, &name, &joining).await.is_err() {
                    tokio::time::sleep(RETRY).await;
                }
                booting.lock().remove(&joining.provider_id);
            });
            (instance.clone(), task.abort_handle())
        });
    }
}

impl Provider for Kwok {
    fn node_class_kind(&self) -> NodeClassKind {
        NodeClassKind {
            group: "karpenter.kwok.sh",
            version: "v1alpha1",
            kind: "KWOKNodeClass",
            plural: "kwoknodeclasses",
        }
    }

    fn catalog<'a>(&'a self, _: &'a NodeClass) -> Call<'a, Arc<Catalog>> {
        Box::pin(async { Ok(self.catalog.clone()) })
    }

    fn create<'a>(&'a self, claim: &'a Claim, class: &'a NodeClass) -> Call<'a, Instance> {
        Box::pin(async {
            let instance = choice::instance_for(&self.catalog, claim, &sold_out::markets(class)?)?;
            let name = choice::node_name(claim);
            match registration_delay(class)? {
                Duration::ZERO => register(&self.client, &name, &instance).await?,
                delay => self.register_after(delay, name, &instance),
            }
            Ok(instance)
        })
    }

    fn delete<'a>(&'a self, claim: &'a Claim) -> Call<'a, ()> {
        Box::pin(async {
            let derived = || format!("{PROVIDER_ID_PREFIX}{}", choice::node_name(claim)).into();
            let provider_id = claim.provider_id.clone().unwrap_or_else(derived);
            if let Some((_, task)) = self.booting.lock().remove(&provider_id) {
                task.abort();
            }
            let name = provider_id.strip_prefix(PROVIDER_ID_PREFIX).ok_or_else(|| foreign(&provider_id))?;
            let request = nodes().delete(name, &DeleteParams::default()).map_err(failure)?;
            self.client.request::<IgnoredAny>(request).await.map_err(api_failure)?;
            Err(Error::NotFound)
        })
    }

    fn get<'a>(&'a self, provider_id: &'a str) -> Call<'a, Instance> {
        Box::pin(async move {
            if let Some((instance, _)) = self.booting.lock().get(provider_id) {
                return Ok(instance.clone());
            }
            let name = provider_id.strip_prefix(PROVIDER_ID_PREFIX).ok_or_else(|| foreign(provider_id))?;
            let request = nodes().get(name, &GetParams::default()).map_err(failure)?;
            self.client.request::<Node>(request).await.map_err(api_failure)?.into_instance().ok_or(Error::NotFound)
        })
    }

    fn list(&self) -> Call<'_, Vec<Instance>> {
        Box::pin(async {
            let mut instances: BTreeMap<_, _> =
                self.booting.lock().iter().map(|(id, (instance, _))| (id.clone(), instance.clone())).collect();
            let mut params = ListParams::default().limit(500);
            loop {
                let request = nodes().list(&params).map_err(failure)?;
                let page: ObjectList<Node> = self.client.request(request).await.map_err(failure)?;
                // Users make simulated Nodes of their own, with the same kind of provider ID.
                let listed = page.items.into_iter().filter_map(Node::into_instance);
                let listed = listed.filter(|instance| instance.claim_uid.is_some());
                instances.extend(listed.map(|instance| (instance.provider_id.clone(), instance)));
                params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
                if params.continue_token.is_none() {
                    return Ok(instances.into_values().collect());
                }
            }
        })
    }

    fn repair_policies(&self) -> Vec<RepairPolicy> {
        let toleration = Duration::from_mins(10);
        ["False", "Unknown"]
            .map(|status| RepairPolicy { condition: "Ready".into(), status: status.into(), toleration })
            .into()
    }
}

/// Not `NotFound`: another provider's instance may well exist.
fn foreign(provider_id: &str) -> Error {
    failure(format!("{provider_id} is not a simulated instance; its ID would start with {PROVIDER_ID_PREFIX}"))
}
