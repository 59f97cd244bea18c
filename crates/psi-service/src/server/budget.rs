//! Daily budgets, in memory. An account's day starts with its first charge.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use super::Account;
use crate::{Refusal, Resource};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Default)]
pub(super) struct Budgets(Mutex<HashMap<(Account, Resource), Day>>);

#[derive(Clone, Copy)]
struct Day {
    ends: Instant,
    used: u64,
}

impl Budgets {
    pub(super) fn charge(
        &self,
        account: &Account,
        resource: Resource,
        asked: u64,
        limit: u64,
    ) -> Result<(), Refusal> {
        let mut days = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (now, key) = (Instant::now(), (account.clone(), resource));
        let today = days.get(&key).copied().filter(|day| now < day.ends);
        let Day { ends, used } = today.unwrap_or(Day { ends: now + DAY, used: 0 });
        let left = limit.saturating_sub(used);
        if asked > left {
            let refills_in_seconds = (ends - now).as_secs();
            return Err(Refusal::Budget { resource, asked, left, limit, refills_in_seconds });
        }
        if days.len() == days.capacity() {
            days.retain(|_, day| now < day.ends);
        }
        days.insert(key, Day { ends, used: used + asked });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_budget_is_spent_whole_or_not_at_all_and_refills_after_a_day() {
        let budgets = Budgets::default();
        let charge =
            |name: &str, items| budgets.charge(&Account(name.into()), Resource::Items, items, 10);
        charge("a", 7).unwrap();
        tokio::time::advance(DAY / 2).await;
        assert!(matches!(
            charge("a", 4),
            Err(Refusal::Budget { left: 3, refills_in_seconds: 43_200, .. })
        ));
        charge("a", 3).unwrap();
        charge("b", 10).unwrap();
        tokio::time::advance(DAY / 2).await;
        charge("a", 10).unwrap();
    }
}
