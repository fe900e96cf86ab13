//! A provider's use of everything that version 1.0 made public.
//!
//! If this stops compiling, the change breaks providers: undo it. Never edit this file; a release that adds to the
//! API adds a file beside it. It names every field, variant, method and derived trait, so a new field in an open
//! struct or a new required method fails too.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::{Debug, Display},
    hash::Hash,
    pin::Pin,
    sync::Arc,
    time::{Duration, SystemTime},
};

use serde_json::Value;
use tenon_provider::{
    conformance::{self, Bench, Breach},
    *,
};

macro_rules! fields {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {
        $(const _: fn($($type),*) -> $name = |$($field),*| $name { $($field),* };)*
    };
}

fields! {
    NodeClassKind { group: &'static str, version: &'static str, kind: &'static str, plural: &'static str }
    NodeClass { name: Text, uid: Text, annotations: Labels, spec: Value, status: Value }
    Resolution { status: Value, conditions: Vec<Condition>, annotations: Labels, hash: Option<ClassHash> }
    Condition { name: Text, failure: Option<(Text, String)> }
    ClassHash { value: Text, version: Text }
    Claim {
        name: Text, uid: Text, labels: Labels, annotations: Labels, requirements: Vec<PoolRequirement>,
        requests: Resources, taints: Vec<Taint>, startup_taints: Vec<Taint>, provider_id: Option<Text>,
        image_id: Option<Text>, node: Option<Node>, overlay_prices: BTreeMap<Market, f64>,
    }
    Node { name: Text, labels: Labels, kubelet_version: Text, capacity: Resources }
    Instance {
        provider_id: Text, claim_uid: Option<Text>, created: Option<SystemTime>, image_id: Option<Text>, labels: Labels,
        annotations: Labels, boots_with_startup_taints: bool, capacity: Resources, allocatable: Resources,
    }
    Market { instance_type: Text, zone: Text, capacity_type: Text }
    RepairPolicy { condition: Text, status: Text, toleration: Duration }
    Interruption { instance: Text, reason: &'static str, message: String, response: Response, sold_out: Vec<Market> }
    InterruptionCondition { condition: Text, reason: &'static str, response: Response }
    Catalog { types: Vec<InstanceType>, provider_keys: BTreeSet<Text>, withheld: BTreeSet<Text> }
    InstanceType {
        name: Text, labels: Labels, template_labels: Labels, template_annotations: Labels, capacity: Resources,
        allocatable: Resources, volume_limits: BTreeMap<Text, u32>, taints: Vec<Taint>, startup_taints: Vec<Taint>,
        offerings: Vec<Offering>, capacity_overlaid: bool,
    }
    Offering {
        labels: Arc<Labels>, price: f64, available: bool, reservation: Option<Arc<Reservation>>, price_overlaid: bool,
    }
    Reservation { id: Text, remaining: u32 }
    PoolRequirement { requirement: Requirement, min_values: Option<u32> }
    Requirement { key: Text, operator: Operator, values: Vec<Text> }
    Taint { key: Text, value: Text, effect: Effect }
}

macro_rules! implement {
    ($([$($bound:tt)*] $($type:ty),*;)*) => {
        $(const _: () = { const fn holds<T: $($bound)* + Send + Sync>() {} $(holds::<$type>();)* };)*
    };
}

implement! {
    [Clone + Debug + Default + PartialEq]
        NodeClass, Resolution, Claim, Node, Instance, Interruption, Catalog, InstanceType, Offering;
    [Clone + Debug + Eq] Condition, ClassHash, RepairPolicy, InterruptionCondition, Reservation;
    [Copy + Debug + Eq] NodeClassKind, Setting;
    [Copy + Debug + Default + Eq] Response;
    [Clone + Debug + Default + Ord] Market;
    [Clone + Debug + Ord + Hash + Display] Requirement, Taint;
    [Clone + Debug + Ord + Hash + From<Requirement>] PoolRequirement;
    [Copy + Debug + Ord + Hash] Operator, Effect;
    [Clone + Debug + Default + Ord + Hash + Display + FromIterator<(&'static str, i64)>] Resources;
    [Copy + Debug + Default + Ord + Hash + std::str::FromStr<Err = QuantityError> + std::iter::Sum] Quantity;
    [Clone + Eq + std::error::Error] Error, QuantityError, Breach;
    [Clone + Debug + Default + FromIterator<(String, String)>] Settings;
}

macro_rules! items {
    ($($item:expr => $type:ty;)*) => { $(const _: $type = $item;)* };
}

type Choice<'a> = (&'a InstanceType, &'a Offering);
type Checking<'a> = Box<dyn Future<Output = Result<(), Breach>> + 'a>;
type Boxed<T> = Pin<Box<dyn Future<Output = Result<T, Error>> + Send>>;

items! {
    |call| call => fn(Boxed<()>) -> Call<'static, ()>;
    |labels| labels => fn(BTreeMap<Text, Text>) -> Labels;
    |text| text => fn(smol_str::SmolStr) -> Text;
    Claim::offerings => for<'a> fn(&Claim, &'a Catalog) -> Vec<Choice<'a>>;
    Claim::price => fn(&Claim, &InstanceType, &Offering) -> f64;
    Market::of => fn(&InstanceType, &Offering) -> Market;
    Market::covers => fn(&Market, &InstanceType, &Offering) -> bool;
    Condition::met => fn(Text) -> Condition;
    Condition::unmet => fn(Text, Text, String) -> Condition;
    ClassHash::annotations => fn(&ClassHash, NodeClassKind) -> Labels;
    ClassHash::read => fn(&Labels, NodeClassKind) -> Option<ClassHash>;
    ClassHash::contradicts => fn(&ClassHash, &ClassHash) -> bool;
    Setting::new("", "", "").or("").switch().hidden() => Setting;
    Setting::invalid => fn(&Setting, String) -> Error;
    |it| ([it.flag, it.variable, it.help], it.default) => fn(Setting) -> ([&'static str; 3], Option<&'static str>);
    |it| it.is_switch && it.is_hidden => fn(Setting) -> bool;
    Settings::get => for<'a> fn(&'a Settings, &Setting) -> Option<&'a str>;
    Settings::is_blank => fn(&Settings, &Setting) -> bool;
    Settings::require => for<'a> fn(&'a Settings, &Setting) -> Result<&'a str, Error>;
    Settings::parse => fn(&Settings, &Setting) -> Result<f64, Error>;
    Settings::is_on => fn(&Settings, &Setting) -> Result<bool, Error>;
    Catalog::offering_of => for<'a> fn(&'a Catalog, &Labels) -> Option<Choice<'a>>;
    InstanceType::taints_with => fn(&InstanceType, &[Taint]) -> Vec<Taint>;
    InstanceType::label => for<'a> fn(&'a InstanceType, &'a Offering, &str) -> Option<&'a Text>;
    Offering::MAX_PRICE => f64;
    [Offering::zone, Offering::capacity_type] => [fn(&Offering) -> &str; 2];
    Requirement::new => fn(Text, Operator, Vec<Text>) -> Requirement;
    Requirement::equals => fn(Text, Text) -> Requirement;
    Requirement::allows => fn(&Requirement, Option<&str>) -> bool;
    Requirement::matches => fn(&Requirement, &Labels) -> bool;
    Resources::from_quantities => fn(Vec<(Text, Quantity)>) -> Resources;
    Resources::entry => fn(&Resources, &str) -> Option<i64>;
    Resources::get => fn(&Resources, &str) -> i64;
    Resources::set => fn(&mut Resources, Text, i64);
    |it| it.iter().collect() => fn(&Resources) -> Vec<(&Text, i64)>;
    Resources::is_empty => fn(&Resources) -> bool;
    [Resources::add, Resources::subtract, Resources::raise_to] => [fn(&mut Resources, &Resources); 3];
    Resources::add_times => fn(&mut Resources, &Resources, i64);
    Resources::fits_in => fn(&Resources, &Resources) -> bool;
    [Resources::quantity_text, Resources::describe] => [fn(&str, i64) -> String; 2];
    [Quantity::from_units(1), Quantity::from_millis(1)] => [Quantity; 2];
    [Quantity::units, Quantity::millis] => [fn(Quantity) -> i64; 2];
    Quantity::is_negative => fn(Quantity) -> bool;
    |(QuantityError::Malformed(text) | QuantityError::TooLarge(text))| text => fn(QuantityError) -> String;
    |(Effect::NoSchedule | Effect::PreferNoSchedule | Effect::NoExecute)| () => fn(Effect);
    { use Operator::*; |(In | NotIn | Exists | DoesNotExist | Gt | Lt | Gte | Lte)| () } => fn(Operator);
    [Response::Nothing, Response::Drain, Response::Terminate] => [Response; 3];
    [Error::NodeClassNotReady, Error::Pending, Error::Invalid, Error::Other] => [fn(String) -> Error; 4];
    |reason, message| Error::Launch { reason, message } => fn(String, String) -> Error;
    |message, sold_out| Error::InsufficientCapacity { message, sold_out } => fn(String, Vec<Market>) -> Error;
    |it| (it.promise, it.problem) => fn(Breach) -> (&'static str, String);
    |it| Box::new(conformance::check(it)) => fn(&dyn Bench) -> Checking;
    keys::stable_label => fn(&str) -> &str;
    {
        use keys::*;
        &[
            NODE_POOL, CAPACITY_TYPE, REGISTERED, INITIALIZED, INSTANCE_TYPE, ZONE, REGION, HOSTNAME, ARCH, OS,
            ON_DEMAND, SPOT, RESERVED, CPU, MEMORY, PODS, EPHEMERAL_STORAGE, NODES,
        ]
    } => &[&str];
}

/// Implements only the required methods.
struct Least;
/// Implements every method.
struct Most;

macro_rules! methods {
    ($name:ident { $($required:tt)* } { $($optional:tt)* }) => {
        impl $name for Least { methods!(@ $($required)*); }
        impl $name for Most { methods!(@ $($required)* $($optional)*); }
    };
    (@ $(fn $method:ident $(<$life:lifetime>)? ($($parameters:tt)*) -> $result:ty;)*) => {
        $(fn $method $(<$life>)? ($($parameters)*) -> $result { unreachable!("only the signature counts") })*
    };
}

methods!(Provider {
    fn node_class_kind(&self) -> NodeClassKind;
    fn catalog<'a>(&'a self, _: &'a NodeClass) -> Call<'a, Arc<Catalog>>;
    fn create<'a>(&'a self, _: &'a Claim, _: &'a NodeClass) -> Call<'a, Instance>;
    fn delete<'a>(&'a self, _: &'a Claim) -> Call<'a, ()>;
    fn get<'a>(&'a self, _: &'a str) -> Call<'a, Instance>;
    fn list(&self) -> Call<'_, Vec<Instance>>;
} {
    fn find<'a>(&'a self, _: &'a Claim) -> Call<'a, Instance>;
    fn drift<'a>(&'a self, _: &'a Claim, _: &'a NodeClass) -> Call<'a, Option<Text>>;
    fn resolve<'a>(&'a self, _: &'a NodeClass) -> Call<'a, Option<Resolution>>;
    fn release<'a>(&'a self, _: &'a NodeClass) -> Call<'a, ()>;
    fn update<'a>(&'a self, _: &'a Claim, _: &'a NodeClass) -> Call<'a, Labels>;
    fn interruptions(&self) -> Call<'_, Vec<Interruption>>;
    fn interruption_conditions(&self) -> Vec<InterruptionCondition>;
    fn maintain(&self) -> Call<'_, ()>;
    fn repair_policies(&self) -> Vec<RepairPolicy>;
});

methods!(Plugin {
    fn name(&self) -> &'static str;
    fn about(&self) -> &'static str;
    fn node_class_kind(&self) -> NodeClassKind;
    fn node_class_definition(&self) -> Value;
    fn connect<'a>(&'a self, _: &'a Settings, _: Arc<dyn Cluster>) -> Call<'a, Arc<dyn Provider>>;
    fn offline_catalog(&self, _: &Settings, _: Option<&NodeClass>, _: Option<&Value>) -> Result<Catalog, Error>;
} {
    fn label_keys(&self) -> Vec<&'static str>;
    fn reserved_labels(&self) -> Vec<&'static str>;
    fn planning_fields(&self) -> Vec<&'static str>;
    fn settings(&self) -> Vec<Setting>;
    fn offline_caveat(&self) -> Option<&'static str>;
    fn survey<'a>(&'a self, _: &'a Settings) -> Call<'a, Option<Value>>;
    fn is_simulated(&self) -> bool;
});

methods!(Cluster {
    fn get<'a>(&'a self, _: &'a str) -> Call<'a, Value>;
    fn create<'a>(&'a self, _: &'a str, _: &'a Value) -> Call<'a, ()>;
    fn patch<'a>(&'a self, _: &'a str, _: &'a Value) -> Call<'a, ()>;
    fn delete<'a>(&'a self, _: &'a str) -> Call<'a, ()>;
    fn certificate_authority(&self) -> Option<String>;
} {});

methods!(Bench {
    fn connect(&self) -> Call<'_, Arc<dyn Provider>>;
    fn class(&self) -> Call<'_, NodeClass>;
    fn count(&self) -> Call<'_, usize>;
    fn more_than_a_page(&self) -> usize;
    fn plant_foreign(&self) -> Call<'_, Vec<Text>>;
    fn sell_out(&self) -> Call<'_, ()>;
    fn pause(&self) -> Call<'_, ()>;
} {
    fn adapt(&self, _: Claim) -> Call<'_, Claim>;
});

items! {
    [&Most, &Least] => [&dyn Provider; 2];
    [&Most, &Least] => [&dyn Plugin; 2];
    [&Most, &Least] => [&dyn Cluster; 2];
    [&Most, &Least] => [&dyn Bench; 2];
    Error::NotFound => Error;
}

#[tokio::test]
async fn a_provider_that_leaves_out_the_optional_methods_gets_no_surprises() {
    let (claim, class) = (Claim::default(), NodeClass::default());
    assert_eq!(Least.drift(&claim, &class).await, Ok(None));
    assert_eq!(Least.resolve(&class).await, Ok(None));
    assert_eq!(Least.update(&claim, &class).await, Ok(Labels::new()));
    assert_eq!(Least.interruptions().await, Ok(Vec::new()));
    assert!(Least.repair_policies().is_empty() && Least.interruption_conditions().is_empty());
    assert!(Least.planning_fields().is_empty(), "a snapshot must hold no field that may be a secret");
    assert!(!Least.is_simulated(), "the lab must not run a provider that may spend money");
}
