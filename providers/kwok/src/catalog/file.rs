//! KWOK's instance-types file: a JSON array whose field names match in any case.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};
use tenon_model::{Catalog, InstanceType, Labels, Offering, Quantity, Reservation, Resources, Text, keys};

/// Every EC2 type in six zones, as spot and on demand, takes about 10 MiB when indented.
const MAX_BYTES: u64 = 64 << 20;
/// Lists of values multiply. Six zones, three capacity types and two systems make 36.
const MAX_OFFERINGS_PER_TYPE: usize = 1000;
/// About twenty times the offerings of a whole AWS region.
const MAX_OFFERINGS: usize = 500_000;

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct CatalogError {
    path: PathBuf,
    problem: String,
}

/// Reads an instance-types file. Every offering counts as available, as it does in KWOK.
pub fn from_file(path: impl AsRef<Path>) -> Result<Catalog, CatalogError> {
    let path = path.as_ref();
    read(path).and_then(|text| parse(&text)).map_err(|problem| CatalogError { path: path.to_owned(), problem })
}

/// The text of a catalog file of any format, within the limit on its size.
pub fn read(path: &Path) -> Result<String, String> {
    let mut text = String::new();
    let decoded = File::open(path).map(|file| DecodeReaderBytesBuilder::new().strip_bom(true).build(file));
    match decoded.and_then(|reader| reader.take(MAX_BYTES + 1).read_to_string(&mut text)) {
        Ok(length) if length as u64 > MAX_BYTES => Err(format!("a catalog may hold at most {} MiB", MAX_BYTES >> 20)),
        Ok(_) => Ok(text),
        Err(error) => Err(format!("cannot read the catalog: {error}")),
    }
}

pub fn parse(text: &str) -> Result<Catalog, String> {
    let entries: Vec<&RawValue> =
        serde_json::from_str(text).map_err(|error| format!("{error}; a catalog is a JSON array of instance types"))?;
    if entries.is_empty() {
        return Err("the catalog lists no instance types".into());
    }
    let mut reader = Reader::default();
    let types = entries.iter().map(|entry| {
        reader.entry(entry.get()).map_err(|problem| {
            let before = &text[..entry.get().as_ptr().addr() - text.as_ptr().addr()];
            format!("line {}: {problem}", before.matches('\n').count() + 1)
        })
    });
    types.collect::<Result<_, _>>().map(super::catalog)
}

#[derive(Default)]
struct Reader {
    names: BTreeSet<Text>,
    shared_labels: BTreeSet<Arc<Labels>>,
    offerings: usize,
}

impl Reader {
    fn entry(&mut self, json: &str) -> Result<InstanceType, String> {
        let entry = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let name: Text = required(&entry, "name")?;
        if name.is_empty() {
            return Err("name is empty; give the instance type a name".to_owned());
        }
        if !self.names.insert(name.clone()) {
            return Err(format!("instance type {name} is listed twice; merge the two or rename one"));
        }
        self.instance_type(&name, &entry).map_err(|problem| format!("instance type {name}: {problem}"))
    }

    fn instance_type(&mut self, name: &str, entry: &Value) -> Result<InstanceType, String> {
        let mut platform = Labels::from([(keys::ARCH.into(), required(entry, "architecture")?)]);
        let systems: Vec<Text> = required(entry, "operatingSystems")?;
        let variants = match systems.as_slice() {
            [only] => {
                platform.insert(keys::OS.into(), only.clone());
                vec![Labels::new()]
            }
            _ => multiply(&[Labels::new()], keys::OS, &systems)?,
        };
        let mut offerings = Vec::new();
        for (index, offering) in list(entry, "offerings")?.iter().enumerate() {
            let expanded = self.offerings(name, offering, variants.clone());
            offerings.extend(expanded.map_err(|problem| format!("offerings[{index}]: {problem}"))?);
        }
        self.offerings += offerings.len();
        if offerings.len() > MAX_OFFERINGS_PER_TYPE || self.offerings > MAX_OFFERINGS {
            return Err(too_many_offerings());
        }
        let volume_limits = optional(entry, "volumeLimits")
            .map_err(|problem| format!("{problem}; give each CSI driver a whole number"))?
            .unwrap_or_default();
        Ok(InstanceType { volume_limits, ..super::instance_type(name, platform, capacity(entry)?, offerings) })
    }

    /// One offering for each combination of the values that the entry lists.
    fn offerings(&mut self, name: &str, entry: &Value, mut variants: Vec<Labels>) -> Result<Vec<Offering>, String> {
        let price: f64 = required(entry, "Price")?;
        if !(0.0..=Offering::MAX_PRICE).contains(&price) {
            return Err(format!("Price is {price:?}; it must be from 0 to {}", Offering::MAX_PRICE));
        }
        for requirement in list(entry, "Requirements")? {
            let key: Text = required(requirement, "key")?;
            match required::<Text>(requirement, "operator")?.as_str() {
                "In" => {
                    let values: Vec<Text> = required(requirement, "values")?;
                    variants = multiply(&variants, keys::stable_label(&key), &values)?;
                }
                "DoesNotExist" => {}
                other => return Err(format!("{key} has the operator {other}; list its values with In")),
            }
        }
        for key in [keys::ZONE, keys::CAPACITY_TYPE] {
            if variants.iter().any(|labels| !labels.contains_key(key)) {
                return Err(format!("Requirements lacks {key}; add it with the operator In and its values"));
            }
        }
        let remaining = optional(entry, "ReservationCapacity")?.unwrap_or(0);
        let offering = |labels: Labels| Offering {
            reservation: reservation(name, &labels, remaining),
            labels: self.share(labels),
            price,
            available: true,
            price_overlaid: false,
        };
        Ok(variants.into_iter().map(offering).collect())
    }

    fn share(&mut self, labels: Labels) -> Arc<Labels> {
        self.shared_labels.get(&labels).cloned().unwrap_or_else(|| {
            let labels = Arc::new(labels);
            self.shared_labels.insert(labels.clone());
            labels
        })
    }
}

/// KWOK has no label for a reservation's id, so any key that ends like the clouds' ones names it.
fn reservation(name: &str, labels: &Labels, remaining: u32) -> Option<Arc<Reservation>> {
    (labels[keys::CAPACITY_TYPE] == keys::RESERVED).then(|| {
        let named = labels.iter().find(|(key, _)| key.ends_with("reservation-id"));
        let id = named.map_or_else(|| format!("{name}/{}", labels[keys::ZONE]).into(), |(_, id)| id.clone());
        Arc::new(Reservation { id, remaining })
    })
}

fn multiply(variants: &[Labels], key: &str, values: &[Text]) -> Result<Vec<Labels>, String> {
    if variants.len().saturating_mul(values.len()) > MAX_OFFERINGS_PER_TYPE {
        return Err(too_many_offerings());
    }
    let mut product = Vec::new();
    for (labels, value) in variants.iter().flat_map(|labels| values.iter().map(move |value| (labels, value))) {
        let mut labels = labels.clone();
        if labels.insert(key.into(), value.clone()).is_none_or(|earlier| earlier == *value) {
            product.push(labels);
        }
    }
    if product.is_empty() { Err(format!("no value is left for {key}; list at least one")) } else { Ok(product) }
}

fn too_many_offerings() -> String {
    format!("too many offerings; a type may have {MAX_OFFERINGS_PER_TYPE} and a catalog {MAX_OFFERINGS}")
}

fn capacity(entry: &Value) -> Result<Resources, String> {
    let quantity = |(name, value): (Text, Value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match text.trim().parse::<Quantity>() {
            Ok(quantity) if quantity.is_negative() => Err(format!("resources.{name} must be zero or more")),
            Ok(quantity) => Ok((name, quantity)),
            Err(error) => Err(format!("resources.{name}: {error}")),
        }
    };
    let amounts: BTreeMap<Text, Value> = required(entry, "resources")?;
    if let Some(name) = [keys::CPU, keys::MEMORY].into_iter().find(|name| !amounts.contains_key(*name)) {
        return Err(format!("resources.{name} is missing; add it"));
    }
    amounts.into_iter().map(quantity).collect::<Result<Vec<_>, _>>().map(Resources::from_quantities)
}

fn field<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let (_, value) = object.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    (!value.is_null()).then_some(value)
}

fn optional<T: DeserializeOwned>(object: &Value, name: &str) -> Result<Option<T>, String> {
    field(object, name).map(T::deserialize).transpose().map_err(|error| format!("{name}: {error}"))
}

fn required<T: DeserializeOwned>(object: &Value, name: &str) -> Result<T, String> {
    optional(object, name)?.ok_or_else(|| format!("{name} is missing; add it"))
}

fn list<'a>(object: &'a Value, name: &str) -> Result<&'a Vec<Value>, String> {
    field(object, name).and_then(Value::as_array).ok_or_else(|| format!("{name} is missing or not a list"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TYPE: &str = r#"{"name": "m5.large", "Architecture": "amd64", "operatingSystems": ["linux", "windows"],
        "resources": {"cpu": 2, "memory": "8192Mi"}, "volumeLimits": {"disk.test": 25},
        "offerings": [{"price": 0.1, "Available": false, "ReservationCapacity": 3, "requirements": [
            {"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["a", "b"]},
            {"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["reserved"]}]}]}"#;

    #[test]
    fn lists_of_values_expand_into_offerings_that_share_labels() {
        let catalog = parse(&format!("[{TYPE}, {}]", TYPE.replace("m5", "m6"))).unwrap();
        let [first, second] = catalog.types.as_slice() else { panic!("{catalog:?}") };
        let places: Vec<_> = first.offerings.iter().map(|offer| (&*offer.labels[keys::OS], offer.zone())).collect();
        assert_eq!(places, [("linux", "a"), ("linux", "b"), ("windows", "a"), ("windows", "b")]);
        assert!(Arc::ptr_eq(&first.offerings[3].labels, &second.offerings[3].labels));
        assert!(first.offerings[0].available);
        let reservation = Reservation { id: "m5.large/a".into(), remaining: 3 };
        assert_eq!(first.offerings[2].reservation.as_deref(), Some(&reservation));
        assert_eq!(first.allocatable.to_string(), "1.9 CPUs, 7.99 GiB of memory, 110 pods");
        assert_eq!(first.volume_limits, [("disk.test".into(), 25)].into());
        assert_eq!(first.labels[super::super::MEMORY_LABEL], "8Gi");
    }

    #[test]
    fn errors_name_the_line_the_type_and_the_field() {
        for (from, to, problem) in [
            ("0.1", "-1", "offerings[0]: Price is -1"),
            ("price", "prize", "offerings[0]: Price is missing"),
            ("topology.kubernetes.io/zone", "zone", "offerings[0]: Requirements lacks topology.kubernetes.io/zone"),
            ("karpenter.sh/capacity-type", "x", "offerings[0]: Requirements lacks karpenter.sh/capacity-type"),
            ("25", "-1", "volumeLimits: invalid value"),
            ("8192Mi", "8GB", "resources.memory: \"8GB\" is not a quantity"),
        ] {
            let error = parse(&format!("[\n{}]", TYPE.replace(from, to))).unwrap_err();
            assert!(error.starts_with(&format!("line 2: instance type m5.large: {problem}")), "{error}");
        }
        assert!(parse(&format!("[{TYPE}, {TYPE}]")).unwrap_err().contains("m5.large is listed twice"));
        assert!(parse(&format!("[{}]", TYPE.replace("m5.large", ""))).unwrap_err().contains("name is empty"));
    }
}
