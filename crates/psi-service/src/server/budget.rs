//! Which daily counters a charge goes on, and their limits.

use std::net::IpAddr;

use psi_store::{Charge, Verdict};

use super::{access::network, tokens::TokenHash};
use crate::{Refusal, Resource, Scope};

const TOKEN_BUDGET: u64 = 10_000_000;
const ANONYMOUS_BUDGET: u64 = 50_000;
/// The prefixes of wider IPv6 networks, and how many addresses' budgets each has.
const NETWORKS: [(u32, u64); 2] = [(56, 4), (48, 16)];
const ALL_ANONYMOUS: u64 = 1000;

/// The parts that a download or a pass is counted in.
const PARTS: u64 = 1000;

/// The operator's choices, in items a day.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Budgets {
    pub(super) each: Option<u64>,
    pub(super) all_anonymous: Option<u64>,
    /// Whether what is charged as items is bins, of which a run has four for every three items.
    pub(super) counts_bins: bool,
}

pub(super) enum Payer {
    Token { hash: TokenHash, budget: Option<u64> },
    Anonymous(Option<IpAddr>),
}

/// A charge, and what its counters stand for.
pub(super) struct Bill {
    pub(super) charge: Charge,
    resource: Resource,
    scopes: Vec<Scope>,
}

impl Budgets {
    pub(super) fn bill(&self, role: &str, payer: Payer, resource: Resource, amount: u64) -> Bill {
        let each = |default: u64| {
            self.each.unwrap_or(if self.counts_bins { default * 4 / 3 } else { default })
        };
        let privileged = matches!(payer, Payer::Token { .. });
        let mut counters = Vec::new();
        match payer {
            Payer::Token { hash, budget } => {
                let limit = limit(resource, budget.unwrap_or(each(TOKEN_BUDGET)));
                counters.push((Scope::Account, hash.to_vec(), limit));
            }
            Payer::Anonymous(peer) => {
                let own = limit(resource, each(ANONYMOUS_BUDGET));
                let name = |prefix| format!("{:?}/{prefix}", peer.map(|ip| network(ip, prefix)));
                counters.push((Scope::Account, name(64).into_bytes(), own));
                if peer.is_some_and(|peer| peer.is_ipv6()) {
                    counters.extend(NETWORKS.map(|(prefix, share)| {
                        (Scope::Network, name(prefix).into_bytes(), own.saturating_mul(share))
                    }));
                }
                let all = self.all_anonymous.map(|items| limit(resource, items));
                let all = all.unwrap_or(own.saturating_mul(ALL_ANONYMOUS));
                counters.push((Scope::AllAnonymous, Vec::new(), all));
            }
        }
        let hashed = |(scope, name, limit): (_, Vec<u8>, _)| {
            let name = [format!("{role} {resource:?} ").into_bytes(), name].concat();
            let hash = blake3::derive_key("psi budget counter v1", &name);
            (scope, (*hash.first_chunk().expect("the hash is longer"), limit))
        };
        let (scopes, counters) = counters.into_iter().map(hashed).unzip();
        // A download tells the client nothing new, so it is not worth a wait for the disk.
        let synced = resource != Resource::Downloads;
        Bill { charge: Charge { counters, amount, synced, privileged }, resource, scopes }
    }
}

impl Bill {
    pub(super) fn settle(self, verdict: Verdict) -> Result<(), Refusal> {
        match verdict {
            Verdict::Charged => Ok(()),
            Verdict::Full => Err(Refusal::Busy),
            Verdict::Short { counter, left, refills_in_seconds } => Err(Refusal::Budget {
                resource: self.resource,
                scope: self.scopes[counter],
                asked: self.charge.amount,
                left,
                limit: self.charge.counters[counter].1,
                refills_in_seconds,
            }),
        }
    }
}

/// What to charge for so many bytes of a snapshot. One under 64 MB counts as that large.
pub(super) fn download_cost(bytes: u64, snapshot: u64) -> u64 {
    bytes.saturating_mul(PARTS).div_ceil(snapshot.max(64_000_000))
}

/// What to charge for a pass over a set. One under a million items counts as part of a pass.
pub(super) fn pass_cost(items: u64) -> u64 {
    items.div_ceil(1_000_000 / PARTS).clamp(1, PARTS)
}

/// The daily limit that goes with a budget of so many items. The floors leave room for whoever
/// has few items and runs often.
fn limit(resource: Resource, items: u64) -> u64 {
    match resource {
        Resource::Downloads => (items / 1000).max(50).saturating_mul(PARTS),
        Resource::BasePhases => (items / 100).max(500),
        Resource::Passes => (items / 10_000).max(20).saturating_mul(PARTS),
        _ => items,
    }
}

#[cfg(test)]
mod tests {
    use psi_store::Ledger;

    use super::*;
    use crate::Account;

    /// Gives whose budget was short, if any.
    fn spender(budgets: Budgets) -> impl FnMut(&str) -> Option<Scope> {
        let mut ledger = Ledger::memory();
        move |peer| {
            let payer = Payer::Anonymous(Some(network(peer.parse().unwrap(), 64)));
            let bill = budgets.bill("server", payer, Resource::Items, 10);
            let verdict = ledger.apply(std::slice::from_ref(&bill.charge), 0).unwrap()[0];
            match bill.settle(verdict) {
                Err(Refusal::Budget { scope, .. }) => Some(scope),
                other => other.map(|()| None).unwrap(),
            }
        }
    }

    #[test]
    fn ipv6_goes_by_64_with_caps_on_56_and_48() {
        let mut spend = spender(Budgets { each: Some(10), ..Budgets::default() });
        assert_eq!(spend("2001:db8::1"), None);
        assert_eq!(spend("2001:db8::ffff:2"), Some(Scope::Account));
        let granted = |spend: &mut dyn FnMut(&str) -> _, step: u32| {
            let peers = (1..100).map(|subnet| format!("2001:db8:0:{:x}::", subnet * step));
            peers.filter(|peer| spend(peer) != Some(Scope::Network)).count()
        };
        assert_eq!(granted(&mut spend, 1), 3);
        assert_eq!(granted(&mut spend, 256), 12);
        assert_eq!(spend("2001:db8:1::"), None);
    }

    #[test]
    fn all_anonymous_clients_share_a_cap_and_mapped_addresses_are_ipv4() {
        let budgets = Budgets { each: Some(10), all_anonymous: Some(25), ..Budgets::default() };
        let verdicts =
            ["192.0.2.1", "::ffff:192.0.2.1", "192.0.2.2", "192.0.2.3"].map(spender(budgets));
        assert_eq!(verdicts, [None, Some(Scope::Account), None, Some(Scope::AllAnonymous)]);
    }

    #[test]
    fn one_48_is_one_party() {
        let party = |peer: &str| Account::anonymous(peer.parse().ok()).party();
        assert_eq!(party("2001:db8:0:1::1"), party("2001:db8:0:ff00::2"));
        assert_ne!(party("2001:db8:1::1"), party("2001:db8:2::1"));
    }
}
