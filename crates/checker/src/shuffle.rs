//! The same snapshot, laid out differently.

use std::sync::Arc;

use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use tenon_model::{Pod, Snapshot};

/// Reorders every list whose order means nothing, and gives some shared values an allocation of their own.
pub fn shuffle(snapshot: &Snapshot, seed: u64) -> Snapshot {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let mut copy = snapshot.clone();
    copy.pools.shuffle(random);
    copy.nodes.shuffle(random);
    copy.daemon_sets.shuffle(random);
    copy.ignored.shuffle(random);
    shuffle_pods(&mut copy.pending, random);
    for node in &mut copy.nodes {
        shuffle_pods(&mut node.pods, random);
    }
    for pool in &mut copy.pools {
        if random.random() {
            continue;
        }
        let types = &mut Arc::make_mut(&mut pool.catalog).types;
        types.shuffle(random);
        for shape in types {
            shape.offerings.shuffle(random);
            for offering in &mut shape.offerings {
                unshare(&mut offering.labels, random);
                for reservation in offering.reservation.iter_mut() {
                    unshare(reservation, random);
                }
            }
        }
    }
    copy
}

fn shuffle_pods(pods: &mut [Pod], random: &mut ChaCha8Rng) {
    pods.shuffle(random);
    for pod in pods {
        unshare(&mut pod.labels, random);
        unshare(&mut pod.spec, random);
        for volumes in pod.volumes.iter_mut() {
            unshare(volumes, random);
        }
    }
}

fn unshare<T: Clone>(shared: &mut Arc<T>, random: &mut ChaCha8Rng) {
    if random.random() {
        *shared = Arc::new(T::clone(shared));
    }
}
