use std::collections::BTreeSet;

use phonenumber::{Metadata, Mode, Type, metadata::DATABASE};
use psi_records::{Kind, Region, Unusable};

use crate::canonical;

fn ours(region: &str, value: &str) -> Result<String, Unusable> {
    canonical(Kind::Phone, region, value)
}

/// The library's E.164 form, and whether it calls that a valid number.
fn library(region: &str, value: &str) -> Option<(String, bool)> {
    let number = phonenumber::parse(region.parse().ok(), value).ok()?;
    Some((number.format().mode(Mode::E164).to_string(), number.is_valid()))
}

/// libphonenumber's example numbers for a region.
fn examples(plan: &Metadata) -> impl Iterator<Item = &str> {
    let types = [Type::Mobile, Type::FixedLine, Type::TollFree, Type::PremiumRate, Type::Voip];
    types.into_iter().filter_map(|kind| plan.descriptors().get(kind)?.example())
}

/// Every spelling of a known number gives that number. So where the library differs, it is wrong.
#[test]
fn every_region_agrees_with_the_library() {
    let (mut spellings, mut agreed) = (0, 0);
    let mut wrong = BTreeSet::new();
    for plan in DATABASE.iter().filter(|plan| plan.id() != "001") {
        let (region, code) = (plan.id(), plan.country_code());
        let trunk = plan.national_prefix().unwrap_or_default();
        let exit = plan.international_prefix().map(|exit| exit.as_str());
        let exit = exit.filter(|exit| exit.bytes().all(|byte| byte.is_ascii_digit()));
        for national in examples(plan) {
            let expected = format!("+{code}{national}");
            let (area, local) = national.split_at(2);
            let mut cases = vec![
                ("", expected.clone()),
                ("", format!("+{code} {area} {local}")),
                ("", format!("tel:+{code}-{area}-{local};ext=12")),
                (region, format!("{trunk}{national}")),
                (region, format!("({trunk}{area}) {local} x12")),
            ];
            cases.extend(exit.map(|exit| (region, format!("{exit} {code} {area}/{local}"))));
            if trunk == "0" {
                cases.push(("", format!("+{code} (0){area} {local}")));
                cases.push(("", format!("+{code}0{national}")));
            }
            for (region, value) in cases {
                let found = ours(region, &value).ok();
                let same = found == library(region, &value).map(|(e164, _)| e164);
                // Israel's 019 is a prefix for calls abroad, and both read it so.
                if found.as_ref() != Some(&expected) && !(same && region == "IL") {
                    wrong.insert(format!("{region} {value}: {found:?}"));
                }
                spellings += 1;
                agreed += usize::from(same);
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(spellings > 5000 && agreed * 100 >= spellings * 99, "{agreed} of {spellings}");
}

/// Beyond the examples: where the library finds a valid number, we find the same.
#[test]
fn varied_numbers_agree_with_the_library() {
    let mut plans: Vec<_> = DATABASE.iter().filter(|plan| plan.id() != "001").collect();
    plans.sort_by_key(|plan| plan.id());
    let (mut valid, mut different) = (0, Vec::new());
    for plan in plans {
        let trunk = plan.national_prefix().unwrap_or_default();
        for national in examples(plan).take(2) {
            for variation in (0..100).step_by(7) {
                let national = format!("{}{variation:02}{}", &national[..1], &national[3..]);
                let international = format!("+{} {national}", plan.country_code());
                for (region, value) in
                    [("", international), (plan.id(), format!("{trunk}{national}"))]
                {
                    let Some((expected, true)) = library(region, &value) else { continue };
                    valid += 1;
                    if ours(region, &value).as_ref() != Ok(&expected) {
                        different.push(format!(
                            "{region} {value}: {expected} {:?}",
                            ours(region, &value)
                        ));
                    }
                }
            }
        }
    }
    assert!(valid > 3000 && different.is_empty(), "{valid} {different:#?}");
}

/// The reason for reading the metadata ourselves. When this fails, the library has been mended.
#[test]
fn numbers_that_the_library_damages_are_kept() {
    for (region, value, expected) in [
        ("", "+7 812 123 4567", "+78121234567"),
        ("RU", "8 800 123 4567", "+78001234567"),
        ("IN", "91234 56789", "+919123456789"),
        ("IT", "393 123 4567", "+393931234567"),
        ("DE", "+39 06 1234 5678", "+390612345678"),
        ("US", "+49 151 12345678", "+4915112345678"),
    ] {
        assert_eq!(ours(region, value).as_deref(), Ok(expected));
        assert_ne!(
            library(region, value).map(|(e164, _)| e164).as_deref(),
            Some(expected),
            "{value}"
        );
    }
}

#[test]
fn spellings_of_one_number() {
    for value in [
        "+49 151 1234-5678",
        "015112345678",
        "+49 0151 12345678",
        "+49015112345678",
        "0049 (0)151 / 123 456 78",
        "4915112345678",
        "4915112345678.0",
        "15112345678",
        "\u{202a}+49\u{a0}151\u{2011}1234\u{2013}5678\u{202c}",
        "＋４９ １５１ １２３４５６７８",
        "٠١٥١١٢٣٤٥٦٧٨",
        "'+4915112345678",
        "Tel.: 0151 12345678 (mobile)",
        "0151 12345678 ext. 9",
        "0151 12345678,,1234#",
        "tel:151-12345678;phone-context=+49",
    ] {
        assert_eq!(ours("de", value).as_deref(), Ok("+4915112345678"), "{value}");
    }
    assert_eq!(ours("US", "1-800-FLOWERS").as_deref(), Ok("+18003569377"));
    assert_eq!(ours("AR", "011 15-2345-6789").as_deref(), Ok("+5491123456789"));
}

#[test]
fn what_is_no_number() {
    for value in [
        "*#06#",
        "Ada",
        "112",
        "+999 1234567",
        "+0049151",
        "12345678@example.org",
        "1 Main St 10011",
    ] {
        assert_eq!(ours("DE", value), Err(Unusable::NotPhone), "{value}");
        assert_eq!(ours("", value), Err(Unusable::NotPhone), "{value}");
    }
    assert!("Germany".parse::<Region>().unwrap_err().to_string().contains("two-letter"));
}
