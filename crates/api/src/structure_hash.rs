//! The parts from which Karpenter and its providers hash a Go structure. Fields with a zero value are left out.

use std::collections::BTreeMap;

pub fn record<const N: usize>(name: &str, fields: [(&str, Option<u64>); N]) -> u64 {
    let set = fields.into_iter().filter_map(|(field, hash)| Some(pair(fnv1(field), hash?)));
    set.fold(fnv1(name), |hash, field| number(hash ^ field))
}

pub fn map(entries: &BTreeMap<String, String>) -> u64 {
    number(entries.iter().fold(0, |hash, (key, value)| hash ^ pair(fnv1(key), fnv1(value))))
}

pub fn text(text: &str) -> Option<u64> {
    (!text.is_empty()).then(|| fnv1(text))
}

pub fn pair(first: u64, second: u64) -> u64 {
    fnv1([first.to_le_bytes(), second.to_le_bytes()].as_flattened())
}

pub fn number(number: u64) -> u64 {
    fnv1(number.to_le_bytes())
}

pub fn fnv1(bytes: impl AsRef<[u8]>) -> u64 {
    let step = |hash: u64, byte: &u8| hash.wrapping_mul(0x100_0000_01b3) ^ u64::from(*byte);
    bytes.as_ref().iter().fold(0xcbf2_9ce4_8422_2325, step)
}
