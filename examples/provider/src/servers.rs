//! The provider. Where this talks to the API server, yours would talk to its cloud.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use tenon::provider::{
    Call, Catalog, Claim, ClassHash, Cluster, Error, Instance, Interruption, NodeClass, NodeClassKind, Provider,
    Resolution, Resources, Text,
};

use crate::{
    class::{KIND, Spec},
    notices::Notices,
};

const NODES: &str = "/api/v1/nodes";
const ID_PREFIX: &str = "acme:///";
/// The ownership tag. Its value is the claim's UID.
const OWNER: &str = "acme.example.com/claim";

pub struct Servers {
    cluster: Arc<dyn Cluster>,
    price_per_cpu: f64,
    notices: Option<Notices>,
    /// By class. Tenon plans again whenever it gets another allocation.
    catalogs: Mutex<BTreeMap<Text, (Spec, Arc<Catalog>)>>,
}

impl Servers {
    pub fn new(cluster: Arc<dyn Cluster>, price_per_cpu: f64, notices: Option<Notices>) -> Self {
        Self { cluster, price_per_cpu, notices, catalogs: Mutex::default() }
    }
}

/// One name for each claim is what makes a launch safe to repeat.
fn provider_id(claim: &Claim) -> String {
    format!("{ID_PREFIX}acme-{}", claim.uid)
}

fn name(provider_id: &str) -> Result<&str, Error> {
    let name = provider_id.strip_prefix(ID_PREFIX).filter(|name| name.chars().all(|c| c.is_alphanumeric() || c == '-'));
    name.ok_or_else(|| Error::Other(format!("{provider_id} is not one of Acme's servers")))
}

fn instance(node: &Value) -> Instance {
    let resources = |list: &Value| {
        let entries = list.as_object().into_iter().flatten();
        Resources::from_quantities(entries.filter_map(|(name, text)| Some((name, text.as_str()?.parse().ok()?))))
    };
    Instance {
        provider_id: node["spec"]["providerID"].as_str().unwrap_or_default().into(),
        claim_uid: node["metadata"]["labels"][OWNER].as_str().map(Text::from),
        labels: serde_json::from_value(node["metadata"]["labels"].clone()).unwrap_or_default(),
        capacity: resources(&node["status"]["capacity"]),
        allocatable: resources(&node["status"]["allocatable"]),
        ..Instance::default()
    }
}

fn node(claim: &Claim, catalog: &Catalog) -> Result<Value, Error> {
    let Some(&(size, offering)) = claim.offerings(catalog).first() else {
        return Err(Error::InsufficientCapacity { message: "no server suits the claim".into(), sold_out: Vec::new() });
    };
    let (id, mut labels) = (provider_id(claim), size.labels.clone());
    labels.extend((*offering.labels).clone());
    labels.insert(OWNER.into(), claim.uid.clone());
    let capacity = size.capacity.iter().map(|(name, amount)| (name, Resources::quantity_text(name, amount)));
    let capacity: BTreeMap<_, _> = capacity.collect();
    Ok(json!({
        "metadata": {"name": name(&id)?, "labels": labels},
        "spec": {"providerID": id, "taints": [{"key": "karpenter.sh/unregistered", "effect": "NoExecute"}]},
        "status": {"capacity": capacity, "allocatable": capacity},
    }))
}

impl Provider for Servers {
    fn node_class_kind(&self) -> NodeClassKind {
        KIND
    }

    fn resolve<'a>(&'a self, class: &'a NodeClass) -> Call<'a, Option<Resolution>> {
        Box::pin(async { Ok(Some(Spec::of(class)?.resolve())) })
    }

    fn catalog<'a>(&'a self, class: &'a NodeClass) -> Call<'a, Arc<Catalog>> {
        Box::pin(async {
            let (spec, mut known) = (Spec::of(class)?, self.catalogs.lock().expect("nothing panics under this lock"));
            if known.get(&class.name).is_none_or(|(old, _)| *old != spec) {
                known.insert(class.name.clone(), (spec.clone(), spec.catalog(self.price_per_cpu).into()));
            }
            Ok(known[&class.name].1.clone())
        })
    }

    fn create<'a>(&'a self, claim: &'a Claim, class: &'a NodeClass) -> Call<'a, Instance> {
        Box::pin(async {
            let server = match self.find(claim).await {
                Err(Error::NotFound) => {
                    self.cluster.create(NODES, &node(claim, &*self.catalog(class).await?)?).await?;
                    self.find(claim).await?
                }
                found => found?,
            };
            Ok(Instance { annotations: Spec::of(class)?.hash().annotations(KIND), ..server })
        })
    }

    fn find<'a>(&'a self, claim: &'a Claim) -> Call<'a, Instance> {
        Box::pin(async { self.get(&provider_id(claim)).await })
    }

    fn get<'a>(&'a self, provider_id: &'a str) -> Call<'a, Instance> {
        Box::pin(async { Ok(instance(&self.cluster.get(&format!("{NODES}/{}", name(provider_id)?)).await?)) })
    }

    fn delete<'a>(&'a self, claim: &'a Claim) -> Call<'a, ()> {
        Box::pin(async {
            let id = claim.provider_id.clone().unwrap_or_else(|| provider_id(claim).into());
            self.cluster.delete(&format!("{NODES}/{}", name(&id)?)).await?;
            // The Node object waits for Tenon's finalizer, which waits for this answer.
            Err(Error::NotFound)
        })
    }

    fn list(&self) -> Call<'_, Vec<Instance>> {
        Box::pin(async {
            // Without a limit, the API server sends every item at once.
            let nodes = self.cluster.get(&format!("{NODES}?labelSelector={OWNER}")).await?;
            Ok(nodes["items"].as_array().into_iter().flatten().map(instance).collect())
        })
    }

    fn drift<'a>(&'a self, claim: &'a Claim, class: &'a NodeClass) -> Call<'a, Option<Text>> {
        Box::pin(async {
            let (wanted, launched) = (Spec::of(class)?.hash(), ClassHash::read(&claim.annotations, KIND));
            Ok(launched.filter(|launched| launched.contradicts(&wanted)).map(|_| "ImageDrifted".into()))
        })
    }

    fn interruptions(&self) -> Call<'_, Vec<Interruption>> {
        Box::pin(async {
            match &self.notices {
                Some(notices) => notices.next().await,
                None => Ok(Vec::new()),
            }
        })
    }
}
