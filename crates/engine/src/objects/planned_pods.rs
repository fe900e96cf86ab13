//! The annotation that lists a claim's planned pods until its node opens, as in `shop/web-:0,1 shop/cache-5d9-:x7k2p`.

use tenon_model::ObjectName;

pub const ANNOTATION: &str = "internal.tenon.sh/planned-pods";
/// An eighth of what an object's annotations may hold. A pod that is left out only loses its place on a restart.
const LONGEST_ANNOTATION: usize = 32 << 10;

/// Replicas differ only after their last hyphen, so what comes before is written once.
pub fn encode<'a>(pods: impl IntoIterator<Item = &'a ObjectName>) -> String {
    let (mut text, mut previous) = (String::new(), None);
    for pod in pods {
        if text.len() > LONGEST_ANNOTATION {
            break;
        }
        let (stem, suffix) = pod.name.split_at(pod.name.rfind('-').map_or(0, |hyphen| hyphen + 1));
        match previous.replace((&pod.namespace, stem)) {
            Some(group) if group == (&pod.namespace, stem) => text.push(','),
            earlier => text.extend([earlier.map_or("", |_| " "), &pod.namespace, "/", stem, ":"]),
        }
        text.push_str(suffix);
    }
    text
}

pub fn decode(text: &str) -> impl Iterator<Item = ObjectName> {
    let groups = text.split(' ').filter_map(|group| {
        let (namespace, rest) = group.split_once('/')?;
        // Each suffix repeats the stem, so one beyond Kubernetes' limit on names would multiply.
        const LONGEST_NAME: usize = 253;
        Some((namespace, rest.split_once(':')?))
            .filter(|(_, (stem, _))| stem.len().max(namespace.len()) <= LONGEST_NAME)
    });
    groups.flat_map(|(namespace, (stem, suffixes))| {
        suffixes.split(',').map(move |suffix| ObjectName::new(namespace, format!("{stem}{suffix}")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_back_as_written() {
        let names = [("a", "solo"), ("a", "web-0"), ("a", "web-1"), ("b", "web-2"), ("b", "web-5d9-x.y")];
        let pods = names.map(|(namespace, name)| ObjectName::new(namespace, name));
        assert_eq!(encode(&pods), "a/:solo a/web-:0,1 b/web-:2 b/web-5d9-:x.y");
        assert_eq!(decode(&encode(&pods)).collect::<Vec<_>>(), pods);
        assert_eq!(decode("edited by hand").count(), 0);
    }

    #[test]
    fn damage_to_one_group_spares_the_others() {
        let sample = "a/:solo a/web-:0,1 é/web-5d9-:x.y";
        for (at, _) in sample.char_indices() {
            for damage in [" ", "/", ":", ",", "-", "é", "\0"] {
                let pods: Vec<_> = decode(&format!("{}{damage}{}", &sample[..at], &sample[at..])).collect();
                assert!(pods.iter().any(|pod| ["solo", "web-1"].contains(&pod.name.as_str())), "{pods:?}");
            }
        }
        assert_eq!(decode(&format!("a/{}:{}", "x".repeat(100_000), ",".repeat(100_000))).count(), 0);
    }
}
