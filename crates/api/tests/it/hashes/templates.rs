//! Pool templates that vary every hashed field. Any change here needs new numbers from Karpenter.

use serde_json::{Value, json};

/// Enough to pair each value below with most values of the other fields.
const COUNT: usize = 400;

const KEYS: &[&str] = &["a", "b", "team", "example.com/tier", "node.example.com/A_b.c-9"];
const LABEL_VALUES: &[&str] = &["", "a", "b", "0", "Mixed_case.v-1"];
const ANNOTATION_VALUES: &[&str] =
    &["", "a", " padded ", "größe", "e\u{301}", "节点池", "🪵", "two\nlines\t\u{0}", r#"{"a": "<b>&\"}"#, "\u{2028}"];
const DURATIONS: &[&str] =
    &["0s", "0h0m", "1s", "90m", "1h30m", "1h30m0s", "30m1h", "1s2m1s", "007h", "720h", "86399s", "2562047h47m16s"];
const TIMES: &[&str] = &[
    "2026-01-01T00:00:00Z",
    "2026-01-01T05:30:00+05:30",
    "2024-02-29T23:59:59.123456789Z",
    "1970-01-01T00:00:00Z",
    "1969-12-31T23:59:58.5Z",
    "0001-01-01T00:00:00Z",
];

/// Knuth's MMIX generator, written out so that no library's update can change the templates.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn pick(&mut self, choices: &[&str]) -> Value {
        choices[self.below(choices.len())].into()
    }

    /// Leaves the field out one time in three.
    fn maybe(&mut self, object: &mut Value, field: &str, value: impl FnOnce(&mut Self) -> Value) {
        if self.below(3) > 0 {
            object[field] = value(self);
        }
    }

    fn map(&mut self, values: &[&str]) -> Value {
        (0..self.below(4)).map(|_| (KEYS[self.below(KEYS.len())], self.pick(values))).collect()
    }

    fn taint(&mut self) -> Value {
        let effect = self.pick(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
        let mut taint = json!({"key": self.pick(KEYS), "effect": effect});
        self.maybe(&mut taint, "value", |dice| dice.pick(&LABEL_VALUES[1..]));
        if self.below(4) == 0 {
            taint["timeAdded"] = self.pick(TIMES);
        }
        taint
    }

    fn taints(&mut self) -> Value {
        let mut taints: Vec<_> = (0..self.below(4)).map(|_| self.taint()).collect();
        while !taints.is_empty() && self.below(4) == 0 {
            taints.push(taints[0].clone());
        }
        taints.into()
    }

    fn metadata(&mut self) -> Value {
        let mut metadata = json!({});
        self.maybe(&mut metadata, "labels", |dice| dice.map(LABEL_VALUES));
        self.maybe(&mut metadata, "annotations", |dice| dice.map(ANNOTATION_VALUES));
        metadata
    }

    fn template(&mut self) -> Value {
        let name = self.pick(&["default", "gpu", "a.b-c"]);
        let class = json!({"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": name});
        let requirements = vec![json!({"key": self.pick(KEYS), "operator": "Exists"}); self.below(2)];
        let mut spec = json!({"nodeClassRef": class, "requirements": requirements});
        self.maybe(&mut spec, "taints", Self::taints);
        self.maybe(&mut spec, "startupTaints", Self::taints);
        self.maybe(&mut spec, "terminationGracePeriod", |dice| dice.pick(DURATIONS));
        self.maybe(&mut spec, "expireAfter", |dice| dice.pick(&[DURATIONS, &["Never"; 3]].concat()));
        let mut template = json!({"spec": spec});
        self.maybe(&mut template, "metadata", Self::metadata);
        template
    }
}

pub fn all() -> Vec<Value> {
    let mut dice = Dice(1);
    (0..COUNT).map(|_| dice.template()).collect()
}
