use proptest::prelude::*;
use psi_records::{
    Canonicalizer, Items, Kind, MAX_ITEM_BYTES, Unusable, pack_fields, unpack_fields,
};

use crate::{canonical, seeded};

/// Stored sets depend on these forms: a change needs a new `Kind::version`.
#[test]
fn canonical_forms_of_version_one() {
    for (kind, value, expected) in [
        (Kind::Text, "\u{feff} Jose\u{301}\u{a0}", "José"),
        (Kind::Caseless, " STRAẞE E\u{301} ΟΔΟΣ", "strasse é οδοσ"),
        (Kind::Exact, " A\t", " A\t"),
        (Kind::Email, " Ada.L+x@Example.ORG ", "ada.l+x@example.org"),
        (Kind::Email, "Lovelace, Ada <ADA@example.org>", "ada@example.org"),
        (Kind::Email, "MAILTO:Ü@example.org", "ü@example.org"),
        (Kind::Hex, " 0xDeadBEEF", "deadbeef"),
        (Kind::Hex, "12E45", "12e45"),
        (Kind::U32, "65.66.67.68", "ABCD"),
        (Kind::U32, "01094861636", "ABCD"),
    ] {
        assert_eq!(canonical(kind, "", value).as_deref(), Ok(expected));
        assert_eq!((kind.version(), kind.to_string().parse()), (1, Ok(kind)));
    }
}

#[test]
fn unusable_values_name_their_fault() {
    for (kind, value, expected) in [
        (Kind::Text, " \u{200b}\t", Unusable::Empty),
        (Kind::Exact, "", Unusable::Empty),
        (Kind::Email, "a@b.org; c@d.org", Unusable::NotEmail),
        (Kind::Email, "@b.org", Unusable::NotEmail),
        (Kind::Hex, "0x", Unusable::NotHex),
        (Kind::U32, "4294967296", Unusable::NotU32),
        (Kind::U32, "4.29E+09", Unusable::Mangled),
        (Kind::Phone, "4,91511E+11", Unusable::Mangled),
        (Kind::Phone, "5E+11", Unusable::Mangled),
        (Kind::Phone, "0151 12345678", Unusable::NeedsRegion),
    ] {
        assert_eq!(canonical(kind, "", value), Err(expected), "{value}");
    }
}

#[test]
fn the_length_limit_holds_after_folding() {
    assert!(canonical(Kind::Text, "", &"a".repeat(MAX_ITEM_BYTES)).is_ok());
    assert_eq!(canonical(Kind::Exact, "", &"a".repeat(MAX_ITEM_BYTES + 1)), Err(Unusable::TooLong));
    // Two bytes fold to three.
    assert_eq!(canonical(Kind::Caseless, "", &"ŉ".repeat(30_000)), Err(Unusable::TooLong));
}

#[test]
fn items_are_not_shown_by_debug() {
    let mut items: Items = ["secret", ""].into_iter().collect();
    items.append(&items.clone());
    assert_eq!(items.iter().collect::<Vec<_>>(), [&b"secret"[..], b"", b"secret", b""]);
    assert_eq!(format!("{items:?}"), "Items { len: 4, .. }");
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn canonical_forms_are_fixed_points(value in "\\PC{0,8}|\\PC{1,4}@\\PC{1,4}|[+0-9a-fx .,E<>@-]{0,16}|[+0][0-9]{4,16}") {
        for kind in Kind::ALL.into_iter().filter(|&kind| kind != Kind::U32) {
            let mut out = b"kept".to_vec();
            match Canonicalizer::new(kind, "AR".parse().ok()).append(value.as_bytes(), &mut out) {
                Err(_) => prop_assert_eq!(out, b"kept"),
                Ok(()) => {
                    let item = str::from_utf8(&out[4..]).unwrap();
                    prop_assert_eq!(canonical(kind, "", item), Ok(item.into()));
                }
            }
        }
    }

    #[test]
    fn packed_fields_come_back(fields in prop::collection::vec("[a\0-\x02]{0,200}", 0..4), noise: Vec<u8>) {
        let mut packed = Vec::new();
        pack_fields(&fields, &mut packed);
        let expected = fields.iter().map(String::as_bytes).collect();
        prop_assert_eq!(unpack_fields(&packed, fields.len()), Some(expected));
        prop_assert!(unpack_fields(&noise, 3).is_none_or(|fields| fields.len() == 3));
    }
}
