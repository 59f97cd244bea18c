//! Users' files to records and back; item kinds and their canonical forms.

mod canonical;
mod fields;
mod items;
mod kind;
mod phone;
mod shape;

pub use canonical::{Canonicalizer, MAX_ITEM_BYTES, Unusable};
pub use fields::{pack_fields, unpack_fields};
pub use items::Items;
pub use kind::{Kind, UnknownKind};
pub use phone::{Region, UnknownRegion};
pub use shape::KeyShape;
