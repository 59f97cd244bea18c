//! Choosing, naming and sending parameters.

use bincode::{config::standard, serde as binary};
use psi_filter::{Error, Filter, Kind, Params};

use crate::filters;

#[test]
fn parameters_survive_json_and_bincode() {
    for items in [0, 1000, 1 << 20, 1 << 28] {
        for params in (1..=64).flat_map(|fpp_bits| filters(items, fpp_bits)) {
            assert!(params.capacity() >= items as u64 * 5 / 4);
            let json = serde_json::to_string(&params).unwrap();
            assert_eq!(serde_json::from_str::<Params>(&json).unwrap(), params);
            let bytes = binary::encode_to_vec(params, standard()).unwrap();
            assert_eq!(
                binary::decode_from_slice(&bytes, standard()).ok(),
                Some((params, bytes.len()))
            );
        }
    }
}

#[test]
fn parameters_out_of_range_are_refused() {
    for json in [
        r#"{"golomb":{"capacity":0,"fpp_bits":40}}"#,
        r#"{"golomb":{"capacity":9,"fpp_bits":200}}"#,
        r#"{"cuckoo":{"capacity":9,"buckets":0,"bucket_size":3,"tag_bits":32,"encoding":"counts"}}"#,
        r#"{"cuckoo":{"capacity":9,"buckets":9,"bucket_size":3,"tag_bits":65,"encoding":"counts"}}"#,
        r#"{"bloom":{"capacity":9,"cells":0,"hashes":4}}"#,
        r#"{"counting-bloom":{"capacity":9,"cells":18446744073709551615,"hashes":4}}"#,
    ] {
        let error = serde_json::from_str::<Params>(json).unwrap_err();
        assert!(error.to_string().contains("choose from"), "{error}");
    }
    for kind in Kind::ALL {
        for (items, fpp_bits) in [(9, 0), (9, 65), (9, 255), (u64::MAX, 40)] {
            assert!(matches!(Params::new(kind, items, fpp_bits), Err(Error::Parameter { .. })));
        }
    }
}

#[test]
fn kinds_go_by_their_names() {
    for (kind, name) in Kind::ALL.into_iter().zip(["golomb", "cuckoo", "bloom", "counting-bloom"]) {
        assert_eq!((kind.to_string().as_str(), name.parse()), (name, Ok(kind)));
        assert_eq!(serde_json::to_value(kind).unwrap(), name);
        assert_eq!(Params::new(kind, 5, 40).unwrap().kind(), kind);
    }
    assert_eq!("xor".parse::<Kind>(), Err(Error::UnknownKind));
}
