//! Writes shards: the exact rows, and the filter and values that clients get.

use psi_filter::{Filter, Params};

use super::{
    Root,
    exact::{Exact, row_format},
    stream::{Cursor, Stream},
};
use crate::{
    Error, Id, Manifest, PieceRef, Shape,
    manifest::{Base, Shard, total_len},
    piece,
    shelf::{Role, Shelf},
    span::Span,
    table::Table,
};

/// Writes a whole set with parameters for its size. Returning clients download it again.
pub(super) fn republish(
    shelf: &Shelf,
    shape: Shape,
    about: Vec<u8>,
    secret: PieceRef,
    rows: Stream<'_>,
) -> Result<Root, Error> {
    let (mut public, mut shards, mut counts) = (Vec::new(), Vec::new(), Vec::new());
    let mut stream = Cursor::new(rows, shape.value_len.into()).shards(shape.partition_bits);
    let mut next = stream.next();
    while let Some((span, rows)) = next.transpose()? {
        let written;
        (written, next) =
            rayon::join(|| write_shard(shelf, &shape, span, None, &rows), || stream.next());
        let (shard, exact) = written?;
        public.push(shard);
        shards.push(exact);
        counts.push(rows.len() as u64);
    }
    let state = Id::of(&piece::encode(&(&shape, &about, &public)));
    let (items, base) = (counts.iter().sum(), Base { state, shards: public });
    let manifest = Manifest { epoch: 0, items, shape, about, base, log: Vec::new() };
    Ok(Root { manifest, secret, shards, changes: Vec::new(), counts, ever_added: items })
}

/// Folds the changes into the shards that they touch. The parameters stay, so that returning
/// clients can do the same to their copies; this fails with `Full` if that cannot be.
pub(super) fn compact(shelf: &Shelf, root: &mut Root) -> Result<(), Error> {
    let exact = Exact::open(shelf, root)?;
    let (mut base, mut shards) = (root.manifest.base.clone(), root.shards.clone());
    for (index, shard) in base.shards.iter_mut().enumerate() {
        let difference = exact.difference(index)?;
        if difference.added.len() + difference.removed.len() > 0 {
            let rows = difference.apply(exact.reader(shelf, root, index)?.base_rows()?);
            (*shard, shards[index]) =
                write_shard(shelf, &root.manifest.shape, shard.span, shard.filter, &rows)?;
        }
    }
    base.state = root.manifest.state();
    (root.manifest.base, root.shards, root.changes) = (base, shards, Vec::new());

    // Keep the deltas that are still cheaper than the snapshot, and leave room for new ones.
    let snapshot_len = root.manifest.snapshot_len();
    let log = &mut root.manifest.log;
    while log.len() > Manifest::LOG_LIMIT / 2
        || total_len(log.iter().map(|delta| delta.piece)) > snapshot_len
    {
        log.remove(0);
    }
    Ok(())
}

/// The values as clients get them. Cutting the keys short can change the order.
pub(super) fn published_values(shape: &Shape, rows: &Table) -> Vec<u8> {
    let format = shape.published_rows();
    if format.width() == 0 {
        return Vec::new();
    }
    let mut rows = rows.clone();
    rows.keys.iter_mut().for_each(|key| *key = format.cut(*key));
    rows.sort();
    format.encode(&rows)
}

/// Without parameters, the filter gets those that fit the rows.
fn write_shard(
    shelf: &Shelf,
    shape: &Shape,
    span: Span,
    params: Option<Params>,
    rows: &Table,
) -> Result<(Shard, PieceRef), Error> {
    let public = || -> Result<_, Error> {
        let build = |kind| match (params, span.strip(&rows.keys)) {
            (Some(params), keys) => params.build(&keys).map(|bytes| (params, bytes)),
            (None, keys) => Params::fit(kind, shape.fpp_bits, &keys),
        };
        let (filter, bytes) = shape.filter.map(build).transpose()?.unzip();
        let sections = [&bytes.unwrap_or_default()[..], &published_values(shape, rows)];
        Ok(Shard { span, filter, piece: shelf.put(Role::Public, &sections)? })
    };
    let exact = || shelf.put(Role::Exact, &[&row_format(rows.value_len()).encode(rows)]);
    let (shard, exact) = rayon::join(public, exact);
    Ok((shard?, exact?))
}
