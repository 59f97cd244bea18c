//! A client's run of `ole`: tuples and comparisons take turns, a group of ranges at a time.

mod tuples;

use std::{fmt, future::ready, sync::Arc};

use psi_ole::{ClientTable, Hits, Plan, Set};

use self::tuples::Fetch;
use super::{
    Client, Intersection, Phase, Progress, Query, Stats,
    online::batches,
    pipeline::{Exchange, pipeline},
    share::share,
    stats::Meter,
};
use crate::{
    Error, Items, KeyShape,
    compute::compute,
    ole::{Welcome, domain},
    wire::{ClientLink, OleStep, Request, decode},
};

/// The client holds about this many bytes of tuples at a time.
const GROUP_BYTES: usize = 24 << 20;

type Announce = Box<dyn Fn(&Plan, bool) + Send + Sync>;

/// A connection to a server that runs `ole`. It serves one query.
pub struct OleSession {
    client: Client,
    link: ClientLink,
    welcome: Welcome,
    meter: Meter,
    announce: Announce,
}

impl OleSession {
    pub(super) fn new(
        client: Client,
        link: ClientLink,
        welcome: &[u8],
        mut meter: Meter,
    ) -> Result<Self, Error> {
        let welcome: Welcome = decode(welcome)?;
        if !welcome.key_shape.is_supported() {
            return Err(Error::Incompatible);
        }
        meter.book(Phase::Setup, link.traffic());
        Ok(Self { client, link, welcome, meter, announce: Box::new(|_, _| {}) })
    }

    /// How the server's records became items.
    pub fn key_shape(&self) -> &KeyShape {
        &self.welcome.key_shape
    }

    /// The size of the server's set.
    pub fn server_items(&self) -> usize {
        self.welcome.items
    }

    /// Reports each plan before its work starts, and whether its tuples are stored already.
    #[must_use]
    pub fn on_plan(self, announce: impl Fn(&Plan, bool) + Send + Sync + 'static) -> Self {
        Self { announce: Box::new(announce), ..self }
    }

    /// Finds which of these values the set holds, after bringing them into its canonical form.
    pub async fn intersect(self, values: Items) -> Result<Intersection, Error> {
        let (shape, region) = (self.key_shape().clone(), self.client.region);
        let skip_unusable = self.client.skip_unusable;
        self.find(move || Query::from_raw(&values, &shape, region, skip_unusable)).await
    }

    /// Likewise, for items that are canonical already, such as those of a `psi_records::Input`.
    pub async fn intersect_canonical(self, items: Items) -> Result<Intersection, Error> {
        self.find(move || Ok(Query::from_canonical(&items))).await
    }

    /// Ends a session that makes no query.
    pub async fn close(self) -> Stats {
        self.link.close().await;
        self.meter.stats
    }

    async fn find(
        mut self,
        query: impl FnOnce() -> Result<Query, Error> + Send + 'static,
    ) -> Result<Intersection, Error> {
        self.meter.resume();
        let domain = domain(self.key_shape());
        let prepare = move || -> Result<_, Error> {
            let query = query()?;
            let set = Set::new(domain, query.len(), |index| query.item(index))?;
            Ok((query, Arc::new(set)))
        };
        let (query, set) = compute(prepare).await?;
        self.book(Phase::Online);

        let (plan, mut supply) = self.supply(set.len()).await?;
        self.book(supply.phase());
        let hash_key = self.welcome.hash_key;
        let table = Arc::new(compute(move || ClientTable::new(plan, set, hash_key)).await?);
        self.book(Phase::Online);

        let mut hits = Vec::new();
        for group in groups(&plan) {
            self.report(Phase::Online, &plan, group.start);
            let tuples = self.take(&mut supply, group).await?;
            let exchanges = tuples.into_iter().map(|tuples| comparison(&table, tuples)).collect();
            let keep = |range_hits| {
                hits.push(range_hits);
                ready(Ok(()))
            };
            pipeline(&mut self.link, exchanges, false, keep).await?;
            self.book(Phase::Online);
        }
        self.report(Phase::Online, &plan, plan.ranges());
        drop(supply);

        // From here on, time depends on the matches. The server must not see it.
        let Self { client, link, mut meter, .. } = self;
        let (link, resolving) = (client.share_result.then_some(link), query.clone());
        let resolve = move || resolving.spread(table.matches(&hits).map(|item| (item, Vec::new())));
        let mut result = compute(resolve).await;
        share(link, &query, &result, &mut meter).await?;
        result.stats = meter.stats;
        Ok(result)
    }

    fn book(&mut self, phase: Phase) {
        self.meter.book(phase, self.link.traffic());
    }

    fn report(&self, phase: Phase, plan: &Plan, ranges_done: usize) {
        let total = plan.client_items().max(plan.ranges()) as u64;
        let done = total * ranges_done as u64 / plan.ranges() as u64;
        (self.client.progress)(Progress { phase, done, total });
    }
}

impl fmt::Debug for OleSession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OleSession").field("client", &self.client).finish_non_exhaustive()
    }
}

fn groups(plan: &Plan) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
    batches(0..plan.ranges(), GROUP_BYTES.div_ceil(plan.tuple_bytes()))
}

fn comparison(table: &Arc<ClientTable>, (range, tuples): (usize, Fetch)) -> Exchange<Hits> {
    let table = Arc::clone(table);
    Box::new(move || {
        let (comparison, body) = table.ask(tuples()?)?;
        let request = Request::Ole(OleStep::Compare { range });
        Ok((request, body, Box::new(|answer| Ok(comparison.finish(&answer)?))))
    })
}
