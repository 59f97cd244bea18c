//! Copies an epoch out of a store: to a mirror, and to a replica.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    thread,
    time::Duration,
};

use super::{Epoch, Root, Store, lookup_table::Rows};
use crate::{
    Destination, Directory, Error, Id, PieceRef, Publication, Seal, TableName,
    manifest::total_len,
    piece,
    publication::{Tables, Upload, VERSIONS, contents, listed, now},
    shelf::{PIECES, ROOT, Role, Shelf},
};

/// How long a publisher waits for another process that publishes the same store.
const PATIENCE: Duration = Duration::from_secs(3);

/// How to publish.
#[derive(Clone, Copy, Debug)]
pub struct Export<'a> {
    /// Names a database, given any secret that it has had. Another's files are never replaced.
    pub owner: fn(&[u8]) -> Id,
    /// Whether to add the lookup table, if the set has a filter.
    pub table: bool,
    /// How long a piece stays once nothing lists it. It always stays until the next publication.
    pub keep: Duration,
    /// A directory to bring to the same epoch afterwards, with only the secret and the manifest.
    pub replica: Option<&'a Path>,
}

/// What publishing did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Published {
    /// The epoch that is now published.
    pub epoch: u64,
    /// The pieces that were new.
    pub pieces_written: usize,
    /// Their bytes.
    pub bytes_written: u64,
    /// The stale pieces that were removed.
    pub pieces_removed: usize,
    /// The bytes of the lookup table, if there is one.
    pub table_bytes: Option<u64>,
}

impl Store {
    /// Publishes the latest epoch. Writers need not wait for it.
    ///
    /// Pieces go first and the manifest last, so a failure leaves the earlier publication whole.
    pub fn publish(&self, to: &dyn Destination, export: Export<'_>) -> Result<Published, Error> {
        self.committed_root()?;
        let _alone = self.publishing.lock(Some(PATIENCE))?;
        let time = now();
        let (epoch, public, rows) = self.consistently(|root| {
            let rows = Rows::open(&self.shelf, &root)?;
            let open = |piece| Ok((piece, self.shelf.open(Role::Public, &piece)?));
            let public: Vec<_> = root.manifest.pieces().map(open).collect::<Result<_, Error>>()?;
            Ok((Epoch::open(&self.shelf, root, None)?, public, rows))
        })?;
        let owner = (export.owner)(epoch.secret());
        let is_ours = |other: &Epoch| (export.owner)(other.secret()) == owner;
        export.replica.map(|path| replica_shelf(path, is_ours)).transpose()?;
        let earlier = to.get(ROOT)?.map(|bytes| Publication::from_bytes(&to.location(), bytes));
        let earlier = earlier.transpose()?.unwrap_or(Publication::new(owner, None));
        if earlier.owner != owner {
            return Err(Error::ForeignPublication(to.location()));
        }
        let present = listed(to)?;

        let (tables, written) = thread::scope(|scope| {
            let mut upload = Upload::new(scope, to, &present);
            let wanted = export.table && epoch.manifest().shape.filter.is_some();
            let tables =
                wanted.then(|| self.tables(&epoch, time, rows, earlier.tables, &mut upload));
            let tables = tables.transpose()?;
            for (listed, piece) in public {
                upload
                    .put(listed, move || piece.verify(&listed.id).map(|()| piece.raw().clone()))?;
            }
            upload.finish().map(|written| (tables, written))
        })?;

        let mut publication = Publication::new(owner, tables);
        let table_pieces = publication.tables().flat_map(|(_, pieces)| pieces);
        let live = epoch.manifest().pieces().chain(table_pieces).map(|piece| piece.id).collect();
        let expired;
        (publication.retired, expired) = retire(present, &live, earlier.retired, export.keep);
        to.put(ROOT, piece::encode(&publication).into())?;
        // Checked again, in case the pieces have just gone to the same directory.
        let replica = export.replica.map(|path| replica_shelf(path, is_ours)).transpose()?;
        replica.map(|replica| replicate(&replica, &epoch)).transpose()?;
        expired.iter().try_for_each(|id| to.remove(&id.published_name()))?;
        Ok(Published {
            epoch: epoch.manifest().epoch,
            pieces_written: written.len(),
            bytes_written: total_len(written),
            pieces_removed: expired.len(),
            table_bytes: publication.tables().next().map(|(_, pieces)| total_len(pieces)),
        })
    }

    /// Adds this epoch's overlay to the earlier tables, or starts again with a new base table.
    fn tables(
        &self,
        epoch: &Epoch,
        time: u64,
        rows: Rows,
        earlier: Option<Tables>,
        upload: &mut Upload<'_, '_>,
    ) -> Result<Tables, Error> {
        let mut updated = None;
        if let Some(tables) = earlier.filter(|tables| builds_on(tables, epoch, upload)) {
            let overlay =
                rows.overlay((&tables.layout, &tables.origin), &self.publishing, upload)?;
            updated = overlay.map(|overlay| (tables, overlay));
        }
        let (mut tables, (layout, overlay)) = match updated {
            Some(updated) => updated,
            None => {
                let origin = rows.origin.clone();
                let (layout, base) = rows.base(&self.publishing, upload)?;
                (Tables::new(origin, layout, base, epoch.secret()), (layout, Vec::new()))
            }
        };
        let contents = contents(&layout, &[&tables.base[..], &overlay].concat());
        let name = TableName { manifest: epoch.id(), contents };
        let seal = Seal::new(name, layout, epoch.manifest().epoch, time, epoch.secret());
        let whole = |pieces: &[PieceRef]| pieces.iter().all(|piece| upload.has(piece));
        tables.versions.retain(|(other, overlay)| other.name != name && whole(overlay));
        tables.versions.insert(0, (seal, overlay));
        tables.versions.truncate(VERSIONS);
        Ok(tables)
    }
}

/// Whether a base table is all there and is this database's own. Whoever can write to the
/// destination must not get a table of theirs sealed.
fn builds_on(tables: &Tables, epoch: &Epoch, upload: &Upload<'_, '_>) -> bool {
    tables.is_genuine(epoch.secret()) && tables.base.iter().all(|piece| upload.has(piece))
}

/// Splits the pieces that are not live into those that stay, with the time since when they have
/// not been, and those that go now.
fn retire(
    present: Vec<Id>,
    live: &HashSet<Id>,
    earlier: Vec<(Id, u64)>,
    keep: Duration,
) -> (Vec<(Id, u64)>, Vec<Id>) {
    let (earlier, now) = (HashMap::<_, _>::from_iter(earlier), now());
    let (mut retired, mut expired) = (Vec::new(), Vec::new());
    for id in present.into_iter().filter(|id| !live.contains(id)) {
        match earlier.get(&id) {
            Some(&since) if now.saturating_sub(since) >= keep.as_secs() => expired.push(id),
            since => retired.push((id, since.copied().unwrap_or(now))),
        }
    }
    (retired, expired)
}

/// A place for a replica: missing, empty, or a replica of the same database.
fn replica_shelf(path: &Path, is_ours: impl Fn(&Epoch) -> bool) -> Result<Shelf, Error> {
    let store = Store::create(path)?;
    let is_own_replica = |epoch: Epoch| epoch.root.shards.is_empty() && is_ours(&epoch);
    // Without a manifest, pieces may be all that is left of a database.
    let is_data = |file: &String| !file.ends_with(".key") && !file.starts_with(".tmp");
    let has_data = Directory::new(path).list(PIECES)?.iter().any(is_data);
    if has_data || store.exists()? && !store.load(None).is_ok_and(is_own_replica) {
        return Err(Error::NotEmpty(path.to_owned()));
    }
    Ok(store.shelf)
}

fn replicate(replica: &Shelf, epoch: &Epoch) -> Result<(), Error> {
    let _lock = replica.lock(Some(PATIENCE))?;
    let secret = replica.put(Role::Key, &[epoch.secret()])?;
    let (shards, changes) = Default::default();
    replica.commit(&Root { secret, shards, changes, ..epoch.root.clone() })?;
    replica.sweep(&[Role::Key.name(&secret)].into())
}
