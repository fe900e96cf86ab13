//! Leader election on Karpenter's Lease, by client-go's rules, so that either can succeed the other.
//!
//! A candidate works in rounds: it lists the Leases of that name in every namespace, shows them to
//! [`Elector::observe`], sends the write that comes back, and reports success to [`Elector::written`].
//! Each `Duration` that stands for a time counts from any fixed moment on the candidate's own monotonic clock.

use std::{collections::BTreeMap, fmt, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Write;

/// Others wait this long after they last saw a renewal. These three are Karpenter's values.
const LEASE_DURATION: Duration = Duration::from_secs(15);
/// A leader acts this long after it sent its last renewal, which leaves its writes 5 s to land.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// Repeats the holder's identity. Karpenter leaves it alone, so the two agree only while Tenon holds the Lease.
const TENON_HOLDER: &str = "internal.tenon.sh/holder";

/// A `coordination.k8s.io/v1` Lease, as the API server returns it.
#[derive(Clone, Debug)]
pub struct Lease(pub Value);

impl Lease {
    pub fn namespace(&self) -> &str {
        self.0["metadata"]["namespace"].as_str().unwrap_or_default()
    }

    pub fn holder(&self) -> Option<&str> {
        self.spec()["holderIdentity"].as_str().filter(|holder| !holder.is_empty())
    }

    pub fn is_held_by_tenon(&self) -> bool {
        self.holder().is_some_and(|holder| self.0["metadata"]["annotations"][TENON_HOLDER] == holder)
    }

    /// The holder, whether or not it is alive.
    pub fn rival(&self) -> Option<Rival> {
        Some(Rival { namespace: self.namespace().into(), holder: self.holder()?.into() })
    }

    /// Changes with each renewal.
    pub fn spec(&self) -> &Value {
        &self.0["spec"]
    }

    fn duration(&self) -> Duration {
        Duration::from_secs(self.spec()["leaseDurationSeconds"].as_u64().unwrap_or_default())
    }

    fn patch(&self, mut patch: Value) -> Write {
        patch["metadata"]["resourceVersion"] = self.0["metadata"]["resourceVersion"].clone();
        Write::Patch(patch)
    }
}

/// Another process that holds a live Lease.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rival {
    pub namespace: String,
    pub holder: String,
}

impl fmt::Display for Rival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} holds the Lease in namespace {}", self.holder, self.namespace)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Behind this rival, if there is one.
    Waiting(Option<Rival>),
    /// Nothing may be sent from `until` on.
    Leading { until: Duration },
    /// To this rival, if one was seen. A process that has lost never leads again.
    Lost(Option<Rival>),
}

/// Clocks differ between machines, so a Lease's age counts from when this process first saw its present record.
struct Sighting {
    lease: Lease,
    expires: Duration,
}

pub struct Elector {
    name: String,
    namespace: String,
    identity: String,
    /// By namespace. A deleted Lease stays until it would have expired, since its holder may still be acting.
    sightings: BTreeMap<String, Sighting>,
    standing: Standing,
    /// What this round's write is for, and when the round saw the Leases.
    attempt: Option<(Purpose, Duration)>,
}

#[derive(Clone, Copy)]
enum Purpose {
    Acquire,
    /// The list showed this process as the only holder. Of two that acquire in different namespaces at once, the
    /// later one sees the other in its next list; so only this write makes a leader.
    Lead,
}

impl Elector {
    pub fn new(name: &str, namespace: &str, identity: &str) -> Self {
        Self {
            name: name.into(),
            namespace: namespace.into(),
            identity: identity.into(),
            sightings: BTreeMap::new(),
            standing: Standing::Waiting(None),
            attempt: None,
        }
    }

    pub fn standing(&self, now: Duration) -> Standing {
        match self.standing {
            Standing::Leading { until } if now >= until => Standing::Lost(None),
            _ => self.standing.clone(),
        }
    }

    /// Takes a list that has just arrived. Returns the write to send to the Lease in the candidate's namespace.
    pub fn observe(&mut self, leases: &[Lease], now: Duration, time: Timestamp) -> Option<Write> {
        self.attempt = None;
        self.note(leases, now);
        let (own, rival) = (self.own(leases), self.rival(now));
        let holds = own.is_some_and(|lease| self.holds(lease));
        self.standing = match self.standing(now) {
            Standing::Waiting(_) => Standing::Waiting(rival.clone()),
            Standing::Leading { until } if rival.is_none() && (holds || own.is_none()) => Standing::Leading { until },
            Standing::Leading { .. } => Standing::Lost(rival.clone()),
            lost => lost,
        };
        match (&self.standing, rival) {
            (Standing::Lost(_), _) => None,
            (_, None) => {
                self.attempt = Some((if holds { Purpose::Lead } else { Purpose::Acquire }, now));
                Some(self.hold(own, time))
            }
            // Two have acquired at once. The first namespace in order keeps its Lease, and leads when the other lets go.
            (_, Some(rival)) if holds && self.namespace < rival.namespace => Some(self.hold(own, time)),
            (_, Some(_)) => self.release(leases, time),
        }
    }

    /// This round's write succeeded. Returns how long to wait before the next round.
    pub fn written(&mut self, now: Duration) -> Duration {
        match (self.attempt.take(), self.standing(now)) {
            (None, _) | (_, Standing::Lost(_)) => {}
            (Some((Purpose::Acquire, _)), _) => return Duration::ZERO,
            (Some((Purpose::Lead, sent)), _) => self.standing = Standing::Leading { until: sent + RENEW_DEADLINE },
        }
        RETRY_PERIOD
    }

    /// The wait after a round that wrote nothing, or failed.
    pub fn retry_period(&self) -> Duration {
        RETRY_PERIOD
    }

    /// The write that lets a successor in at once, if this process holds the Lease. Stop acting first.
    pub fn release(&self, leases: &[Lease], time: Timestamp) -> Option<Write> {
        let (own, time) = (self.own(leases).filter(|lease| self.holds(lease))?, micro_time(time));
        Some(own.patch(json!({
            "metadata": {"annotations": {TENON_HOLDER: null}},
            "spec": {"holderIdentity": "", "leaseDurationSeconds": 1, "acquireTime": time, "renewTime": time},
        })))
    }

    fn own<'a>(&self, leases: &'a [Lease]) -> Option<&'a Lease> {
        leases.iter().find(|lease| lease.namespace() == self.namespace)
    }

    fn holds(&self, lease: &Lease) -> bool {
        lease.holder() == Some(&self.identity)
    }

    fn note(&mut self, leases: &[Lease], now: Duration) {
        for lease in leases {
            if self.sightings.get(lease.namespace()).is_none_or(|seen| seen.lease.spec() != lease.spec()) {
                let sighting = Sighting { lease: lease.clone(), expires: now.saturating_add(lease.duration()) };
                self.sightings.insert(lease.namespace().into(), sighting);
            }
        }
    }

    /// The first in order of namespace.
    fn rival(&self, now: Duration) -> Option<Rival> {
        let mut live = self.sightings.values().filter(|seen| now < seen.expires && !self.holds(&seen.lease));
        live.find_map(|seen| seen.lease.rival())
    }

    fn hold(&self, own: Option<&Lease>, time: Timestamp) -> Write {
        let mut body = json!({
            "metadata": {"annotations": {TENON_HOLDER: self.identity}},
            "spec": {
                "holderIdentity": self.identity,
                "leaseDurationSeconds": LEASE_DURATION.as_secs(),
                "renewTime": micro_time(time),
            },
        });
        if own.is_none_or(|lease| !self.holds(lease)) {
            let transitions = own.map(|lease| lease.spec()["leaseTransitions"].as_i64().unwrap_or_default() + 1);
            body["spec"]["leaseTransitions"] = transitions.unwrap_or_default().into();
            body["spec"]["acquireTime"] = micro_time(time).into();
        }
        let Some(own) = own else {
            body["metadata"]["name"] = self.name.as_str().into();
            body["metadata"]["namespace"] = self.namespace.as_str().into();
            return Write::Create(body);
        };
        own.patch(body)
    }
}

/// The API server takes exactly six decimals.
fn micro_time(time: Timestamp) -> String {
    format!("{time:.6}")
}
