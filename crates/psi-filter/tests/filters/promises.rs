//! Error rates and sizes.

use psi_filter::{Cuckoo, Filter, Kind, Occupancy, Params};

use crate::{digests, matches};

#[test]
fn full_filters_err_no_more_than_promised() {
    let strangers = digests(9, 1 << 20);
    for kind in Kind::ALL {
        for (items, fpp_bits) in [(50_000, 1), (50_000, 4), (50_000, 9), (0, 9), (50_000, 13)] {
            let params = Params::new(kind, items, fpp_bits).unwrap();
            let filter = params.build(&digests(10, params.capacity() as usize)).unwrap();
            let errors = matches(&params, &filter, &strangers) as f64;
            let promised = (strangers.len() >> fpp_bits) as f64;
            // The rate of one tiny Bloom filter scatters around the promise by about a tenth.
            let scatter = if items == 0 && matches!(kind, Kind::Bloom | Kind::CountingBloom) {
                1.2
            } else {
                1.0
            };
            assert!(errors <= scatter * promised + 4.0 * promised.sqrt(), "{params:?}: {errors}");
            assert!(errors >= promised / 2.0 || fpp_bits < 8, "{params:?}: {errors}");
        }
    }
}

/// Double hashing within a block would let some of these strangers in.
#[test]
fn bloom_filters_have_no_floor_under_their_error_rate() {
    let params = Params::new(Kind::Bloom, 10_000, 40).unwrap();
    let filter = params.build(&digests(11, params.capacity() as usize)).unwrap();
    let strangers = digests(12, 1 << 20);
    assert_eq!(matches(&params, &filter, &strangers), 0);
}

#[test]
fn filters_are_small_with_their_room_to_grow() {
    let set = digests(13, 1 << 18);
    for (kind, fpp_bits, most) in [
        (Kind::Golomb, 40, 42.1),
        (Kind::Golomb, 29, 31.1),
        (Kind::Cuckoo, 29, 32.6),
        (Kind::Bloom, 29, 54.0),
        (Kind::CountingBloom, 29, 83.0),
    ] {
        let filter = Params::new(kind, 1 << 18, fpp_bits).unwrap().build(&set).unwrap();
        let bits = 8.0 * filter.len() as f64 / set.len() as f64;
        assert!(bits <= most, "{kind} takes {bits} bits an item");
    }
}

#[test]
fn cuckoo_filters_have_the_sizes_in_the_paper() {
    let set = digests(14, 1 << 20);
    let paper = Cuckoo::with_shape(1 << 20, 1 << 19, 3, 32).unwrap();
    let mebibytes = |bytes: usize| (bytes as f64 / f64::from(1 << 20) * 100.0).round() / 100.0;
    let index = 4 + (4 << 19) / 64;
    let bitmap = paper.with_encoding(Occupancy::Bitmap).build(&set).unwrap();
    assert_eq!(mebibytes(bitmap.len() - index), 4.19);
    assert_eq!(mebibytes(paper.build(&set).unwrap().len()), 4.16);
}

#[test]
fn a_change_to_a_large_set_takes_at_most_59_bits() {
    let paper = Params::Cuckoo(Cuckoo::with_shape(1 << 28, 1 << 27, 3, 32).unwrap());
    for params in [paper, Params::new(Kind::Golomb, 1 << 28, 29).unwrap()] {
        assert_eq!(params.delta(&[], &[]).unwrap().len(), 1);
        assert_eq!(params.delta(&digests(15, 1), &[]).unwrap().len(), 1 + 59usize.div_ceil(8));
        for half in [8, 500] {
            let delta = params.delta(&digests(16, half), &digests(17, half)).unwrap();
            assert!(8 * delta.len() <= 59 * 2 * half, "{params:?}: {}", delta.len());
        }
    }
}

#[test]
fn bloom_deltas_take_the_smaller_form() {
    for kind in [Kind::Bloom, Kind::CountingBloom] {
        let delta = |fpp_bits| {
            Params::new(kind, 1 << 20, fpp_bits).unwrap().delta(&digests(18, 100), &[]).unwrap()
        };
        let (by_position, by_element) = (delta(1), delta(40));
        assert_eq!([by_position[0], by_element[0]], [1, 0]);
        assert!(by_position.len() < 100 * 19 / 8 && by_element.len() < 100 * 8);
    }
}
