//! One connection, one epoch, one query.

use std::{collections::BTreeSet, fmt, sync::Arc};

use bytes::Bytes;
use psi_oprf::{Protocol, Querier};
use psi_store::{Cache, Hit, Id, Manifest, Snapshot};
use psi_transport::Traffic;

use super::{
    CACHED_SERVERS, Client, Count, Intersection, Phase, Progress, Query, Stats, share::share,
    stats::Meter,
};
use crate::{
    Error, Info, Items, Partitions,
    about::About,
    compute::{blocking, compute},
    partition::Probe,
    wire::{ClientLink, OUT_OF_TURN, Reply, Request, Terms, receive},
};

/// A connection to a server, on one epoch of its set. It serves one query.
pub struct Session {
    pub(super) client: Client,
    pub(super) link: ClientLink,
    pub(super) manifest: Manifest,
    pub(super) about: About,
    pub(super) meter: Meter,
    /// The partitions to fetch, unless that is all.
    pub(super) chosen: Option<BTreeSet<u16>>,
    pub(super) terms: Terms,
}

impl Session {
    pub(super) async fn open(client: Client) -> Result<super::Connected, Error> {
        let mut meter = Meter::start();
        let storage = client.storage.clone();
        let cached = blocking(move || {
            let manifest = storage.cache.manifest();
            if let (None, Some(snapshots)) = (&manifest, &storage.snapshots) {
                Cache::keep_recent(snapshots, CACHED_SERVERS);
            }
            manifest.map(|manifest| (Id::of(&manifest.to_bytes()), manifest))
        });
        let (link, cached) = tokio::join!(client.remote.connect(), cached);
        let (mut link, known_manifest) = (link?, cached.as_ref().map(|(id, _)| *id));
        _ = link.sender.send(&Request::Hello { known_manifest }, Vec::new()).await;
        let (welcome, body) = receive(&mut link.receiver).await?;
        let (Reply::Welcome { terms, .. } | Reply::OleWelcome(terms)) = welcome else {
            return Err(OUT_OF_TURN);
        };
        if client.share_result && !terms.accepts_result {
            return Err(Error::Unsupported(
                "the server does not take results; both sides must choose to share them",
            ));
        }
        let Reply::Welcome { manifest: id, .. } = welcome else {
            if !client.lookups.is_empty() {
                return Err(Error::Unsupported("ole has no lookup table; query without one"));
            }
            #[cfg(feature = "ole")]
            return super::ole::OleSession::new(client, link, &body, meter)
                .map(|session| super::Connected::Ole(Box::new(session)));
            #[cfg(not(feature = "ole"))]
            return Err(Error::Unsupported(
                "the server runs ole, which this client was built without",
            ));
        };
        let manifest = match cached {
            Some((known, manifest)) if known == id => manifest,
            _ if Id::of(&body) == id => Manifest::from_bytes(body)?,
            _ => return Err(Error::Unexpected("a manifest with another hash")),
        };
        let about = About::of(&manifest)?;
        meter.book(Phase::Setup, link.traffic());
        let session = Self { client, link, manifest, about, meter, chosen: None, terms };
        Ok(super::Connected::Database(Box::new(session)))
    }

    /// The public facts about the server's set.
    pub fn info(&self) -> Info {
        self.about.info(&self.manifest)
    }

    /// Whether the server tells only how many items match. Then only counting works.
    pub fn is_count_only(&self) -> bool {
        self.terms.count_only
    }

    /// Finds which of these values the set holds, after bringing them into its canonical form.
    pub async fn intersect(mut self, values: Items) -> Result<Intersection, Error> {
        let query = self.prepare(values, false).await?;
        self.find(&query).await
    }

    /// Likewise, for items that are canonical already, such as those of a `psi_records::Input`.
    pub async fn intersect_canonical(mut self, items: Items) -> Result<Intersection, Error> {
        let query = self.prepare(items, true).await?;
        self.find(&query).await
    }

    /// Counts the distinct values that the set holds.
    pub async fn count(mut self, values: Items) -> Result<Count, Error> {
        let query = self.prepare(values, false).await?;
        self.count_query(&query).await
    }

    /// Likewise, for items that are canonical already.
    pub async fn count_canonical(mut self, items: Items) -> Result<Count, Error> {
        let query = self.prepare(items, true).await?;
        self.count_query(&query).await
    }

    /// Brings the snapshot up to date now, so that a later query need not.
    pub async fn sync(&mut self) -> Result<(), Error> {
        self.meter.resume();
        match self.about.protocol {
            Protocol::CommutativeDh(group) if self.client.reuse_key && !self.terms.count_only => {
                self.built_filter(group).await.map(drop)
            }
            Protocol::CommutativeDh(_) => Ok(()),
            _ if matches!(self.client.partitions, Partitions::Needed) => Ok(()),
            _ if !self.client.lookups.is_empty() => Ok(()),
            _ => {
                self.chosen =
                    self.choose_partitions(Query::from_canonical(&Items::default())).await?;
                self.download().await.map(drop)
            }
        }
    }

    /// Ends a session that makes no query.
    pub async fn close(self) -> Stats {
        self.link.close().await;
        self.meter.stats
    }

    pub(super) async fn send(&self, request: Request, body: impl Into<Bytes>) {
        // If the connection is gone, the next receive finds the reason.
        _ = self.link.sender.send(&request, body).await;
    }

    pub(super) fn book(&mut self, phase: Phase) {
        self.meter.book(phase, self.link.traffic());
    }

    /// Something to call with each part of a phase as it is done.
    pub(super) fn progress(&self, phase: Phase, total: u64) -> impl FnMut(usize) + Send + use<> {
        let (report, mut done) = (Arc::clone(&self.client.progress), 0);
        report(Progress { phase, done, total });
        move |part| {
            done += part as u64;
            report(Progress { phase, done, total });
        }
    }

    pub(super) async fn querier(&self) -> Result<Arc<dyn Querier>, Error> {
        let (protocol, public_key) = (self.about.protocol, self.about.public_key.clone());
        Ok(compute(move || protocol.querier(&public_key)).await?)
    }

    async fn choose_partitions(&self, query: Query) -> Result<Option<BTreeSet<u16>>, Error> {
        let (wish, by) = (self.client.partitions.clone(), self.about.partitioning.clone());
        if let Partitions::All = wish {
            return Ok(None);
        }
        let present = self.manifest.partitions();
        compute(move || wish.choose(by.as_ref(), &present, &query.slices(0..query.len()))).await
    }

    async fn prepare(&mut self, items: Items, canonical: bool) -> Result<Query, Error> {
        self.meter.resume();
        let (shape, region) = (self.about.key_shape.clone(), self.client.region);
        let skip_unusable = self.client.skip_unusable;
        let query = compute(move || match canonical {
            true => Ok(Query::from_canonical(&items)),
            false => Query::from_raw(&items, &shape, region, skip_unusable),
        });
        let query = query.await;
        self.book(Phase::Online);
        query
    }

    async fn count_query(self, query: &Query) -> Result<Count, Error> {
        if let (true, Protocol::CommutativeDh(group)) = (self.terms.count_only, self.about.protocol)
        {
            return self.count_shuffled(group, query).await;
        }
        let result = self.find(query).await?;
        Ok(Count { matches: query.matching(&result).len() as u64, stats: result.stats })
    }

    async fn find(mut self, query: &Query) -> Result<Intersection, Error> {
        if self.terms.count_only {
            return Err(Error::Unsupported(
                "this server reveals only how many items match; count them",
            ));
        }
        self.chosen = self.choose_partitions(query.clone()).await?;
        let mut epochs_behind = 0;
        let (outputs, lookup) = match self.about.protocol {
            _ if !self.client.lookups.is_empty() => {
                let (outputs, lookups) = self.evaluate_for_lookups(query).await?;
                epochs_behind = self.manifest.epoch.saturating_sub(lookups.seal.epoch);
                (outputs, Lookup::Servers(lookups))
            }
            Protocol::CommutativeDh(group) => {
                let built = self.built_filter(group).await?;
                (self.evaluate(built.querier(), query).await?, Lookup::Built(built))
            }
            _ => {
                let (querier, snapshot) = (self.querier().await?, self.download().await?);
                (self.evaluate(querier, query).await?, Lookup::Snapshot(snapshot))
            }
        };

        // From here on, time depends on the matches. The server must not see it.
        let Self { client, link, about, mut meter, manifest, chosen, .. } = self;
        let link = client.share_result.then_some(link);
        let (query_copy, by, present) =
            (query.clone(), about.partitioning.clone(), manifest.partitions());
        let among = chosen.clone().unwrap_or_else(|| present.clone());
        let left_out = &present - &among;
        let (probe, outputs) = compute(move || {
            let items =
                if by.is_some() { query_copy.slices(0..query_copy.len()) } else { Vec::new() };
            (Arc::new(Probe::new(by.as_ref(), &among, &items, &outputs)), outputs)
        })
        .await;
        let hits = match lookup.find(&probe, &mut meter).await {
            Err(Error::Store(psi_store::Error::Damaged(_))) => {
                heal(&client, &about, chosen, &mut meter).await?.find(&probe, &mut meter).await?
            }
            hits => hits?,
        };
        let resolving = query.clone();
        let mut result = compute(move || {
            let mut result =
                resolving.resolve(probe.items(hits), &outputs, about.label_names.len());
            if let Some(by) = about.partitioning.filter(|_| !left_out.is_empty()) {
                let elsewhere = |item: &[u8]| by.candidates(item, &left_out).next().is_some();
                result.unchecked = resolving.unmatched(&result, elsewhere);
            }
            result
        })
        .await;
        share(link, query, &result, &mut meter).await?;
        (result.stats, result.epochs_behind) = (meter.stats, epochs_behind);
        Ok(result)
    }
}

/// Where digests are looked up.
enum Lookup {
    Snapshot(Snapshot),
    Built(super::commutative::BuiltFilter),
    Servers(super::lookups::Lookups),
}

impl Lookup {
    async fn find(self, probe: &Arc<Probe>, meter: &mut Meter) -> Result<Vec<Hit>, Error> {
        let probe = Arc::clone(probe);
        match self {
            Self::Snapshot(snapshot) => Ok(blocking(move || snapshot.lookup(&probe.keys)).await?),
            Self::Built(filter) => blocking(move || filter.lookup(&probe.keys)).await,
            Self::Servers(servers) => servers.find(&probe.keys, meter).await,
        }
    }
}

/// Downloads the whole snapshot again, which says nothing of where the damage was met.
async fn heal(
    client: &Client,
    about: &About,
    chosen: Option<BTreeSet<u16>>,
    meter: &mut Meter,
) -> Result<Lookup, Error> {
    let cache = client.storage.cache.clone();
    blocking(move || cache.clear()).await?;
    meter.add(Phase::Online, Traffic::default());
    let mut session = Session { chosen, ..client.connect().await? };
    let snapshot = session.download().await?;
    let setup = session.meter.stats.setup;
    meter.add(Phase::Setup, Traffic { sent: setup.sent, received: setup.received });
    if session.about.key_id != about.key_id {
        return Err(Error::Unsupported("the server's key changed during the run; run it again"));
    }
    Ok(Lookup::Snapshot(snapshot))
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("client", &self.client).finish_non_exhaustive()
    }
}
