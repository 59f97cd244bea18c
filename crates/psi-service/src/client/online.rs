//! The online phase: the OPRF of the client's items, on stored material first.

use std::{future::ready, ops::Range, sync::Arc};

use psi_oprf::{Output, Pending, Querier, base::Material};

use super::{
    Phase, Query, Session,
    pipeline::{Exchange, pipeline},
};
use crate::{
    Error,
    compute::parallelism,
    wire::{Request, Slots},
};

/// Batches are whole lanes and whole slots of every protocol.
const GRANULE: usize = 16;
/// A smaller batch would spend more on its messages and its inversion than it gains in overlap.
const SMALL_BATCH: usize = 128;

type Blinded = Result<(Box<dyn Pending>, Vec<u8>), psi_oprf::Error>;

impl Session {
    /// The output for each of the query's items.
    pub(super) async fn evaluate(
        &mut self,
        querier: Arc<dyn Querier>,
        query: &Query,
    ) -> Result<Vec<Output>, Error> {
        self.send(Request::Pay { items: query.len() as u64 }, Vec::new()).await;
        let size = batch_size(&*querier, query.len());
        let (mut exchanges, mut done) = (Vec::new(), 0);

        let shared = querier.layout().is_some();
        let stored = if shared { Slots::Stored } else { Slots::None };
        if let Some(layout) = querier.layout().or(querier.local_layout()) {
            for mut spent in self.spend(layout, query.len(), shared).await? {
                let end = query.len().min(done + spent.slots().count() * layout.items);
                for batch in batches(done..end, size) {
                    let taken =
                        spent.take(layout.slots_for(batch.len())).expect("they were counted");
                    let querier = Arc::clone(&querier);
                    exchanges.push(exchange(query, batch, stored, move |items| {
                        let material = Material::new(taken.slots(), taken.into_bytes());
                        querier.blind(Some(material), items, &mut rand::rng())
                    }));
                }
                done = end;
            }
        }
        let heavy = done > 0;
        self.book(Phase::Online);

        if let Some(layout) = querier.layout().filter(|_| done < query.len()) {
            let (_, pool) = self.open_pool(&querier, None).await?;
            self.book(Phase::Base);
            for batch in batches(done..query.len(), size) {
                let (pool, first_slot) = (Arc::clone(&pool), layout.slots_for(batch.start - done));
                let blind = move |items: &[&[u8]]| pool.blind(first_slot, items);
                exchanges.push(exchange(query, batch, Slots::Fresh, blind));
            }
        } else {
            for batch in batches(done..query.len(), size) {
                let querier = Arc::clone(&querier);
                let blind = move |items: &[&[u8]]| querier.blind(None, items, &mut rand::rng());
                exchanges.push(exchange(query, batch, Slots::None, blind));
            }
        }

        let mut advance = self.progress(Phase::Online, query.len() as u64);
        let mut outputs = Vec::with_capacity(query.len());
        pipeline(&mut self.link, exchanges, heavy, |batch: Vec<Output>| {
            advance(batch.len());
            outputs.extend(batch);
            ready(Ok(()))
        })
        .await?;
        self.book(Phase::Online);
        Ok(outputs)
    }
}

/// Small queries are cut finer, so that they too keep both sides and all cores busy.
pub(super) fn batch_size(querier: &dyn Querier, items: usize) -> usize {
    let spread = items.div_ceil(2 * parallelism()).max(SMALL_BATCH).next_multiple_of(GRANULE);
    let unit = querier.layout().or(querier.local_layout()).map_or(1, |layout| layout.items);
    spread.min(querier.batch_limit()) / unit * unit
}

pub(super) fn batches(items: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = items.end;
    items.step_by(size).map(move |start| start..end.min(start + size))
}

fn exchange(
    query: &Query,
    batch: Range<usize>,
    slots: Slots,
    blind: impl FnOnce(&[&[u8]]) -> Blinded + Send + 'static,
) -> Exchange<Vec<Output>> {
    let query = query.clone();
    Box::new(move || {
        let (pending, body) = blind(&query.slices(batch.clone()))?;
        let request = Request::Query { items: batch.len() as u32, slots };
        Ok((
            request,
            body,
            Box::new(move |reply| Ok(pending.finish(&query.slices(batch), &reply)?)),
        ))
    })
}
