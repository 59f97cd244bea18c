//! Turns libphonenumber's metadata, as the `phonenumber` crate carries it, into static tables.
//!
//! Loading that crate's database checks thousands of patterns, which would cost a one-item client
//! more than its whole query. With the tables, only the patterns that a number needs are compiled.

use std::{collections::BTreeMap, env, error::Error, fmt::Write, fs, path::Path};

use phonenumber::{Metadata, metadata::DATABASE};

fn main() -> Result<(), Box<dyn Error>> {
    let mut all: Vec<&Metadata> = DATABASE.iter().collect();
    all.sort_by_key(|plan| plan.id());
    let codes: BTreeMap<u16, Vec<&Metadata>> =
        (1..1000).filter_map(|code| Some((code, DATABASE.by_code(&code)?))).collect();

    // Regions in alphabetical order, then the main plan of each calling code.
    let regions: Vec<&Metadata> = all.into_iter().filter(|plan| plan.id() != "001").collect();
    let mut source = String::new();
    writeln!(source, "static REGIONS: [Plan; {}] = [", regions.len())?;
    for plan in regions {
        writeln!(source, "{},", entry(plan, &codes[&plan.country_code()]))?;
    }
    writeln!(source, "];\nstatic CODES: [Plan; {}] = [", codes.len())?;
    for sharing in codes.values() {
        writeln!(source, "{},", entry(sharing[0], sharing))?;
    }
    writeln!(source, "];\nfn by_code(code: &[u8]) -> Option<&'static Plan> {{ match code {{")?;
    for (index, code) in codes.keys().enumerate() {
        writeln!(source, "b\"{code}\" => Some(&CODES[{index}]),")?;
    }
    writeln!(source, "_ => None }} }}")?;

    fs::write(Path::new(&env::var("OUT_DIR")?).join("plans.rs"), source)?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

/// The `Plan` of one region, among all that share its calling code.
fn entry(plan: &Metadata, sharing: &[&Metadata]) -> String {
    let general = sharing.iter().map(|plan| plan.descriptors().general());
    let mobile = sharing.iter().filter_map(|plan| plan.descriptors().mobile());
    format!(
        "Plan {{ region: {:?}, code: \"{}\", trunk: {:?}, rewrite: {:?}, \
         exit: {}, prefix: {}, number: {}, mobile: {} }}",
        plan.id(),
        plan.country_code(),
        plan.national_prefix().unwrap_or_default(),
        plan.national_prefix_transform_rule(),
        pattern(plan.international_prefix().map(|exit| exit.as_str()), ""),
        pattern(plan.national_prefix_for_parsing().map(|prefix| prefix.as_str()), ""),
        pattern(general.map(|numbers| numbers.national_number().as_str()), "$"),
        pattern(mobile.map(|numbers| numbers.national_number().as_str()), "$"),
    )
}

/// An `Option<Pattern>` that matches any of the alternatives at the start of a number.
fn pattern<'a>(alternatives: impl IntoIterator<Item = &'a str>, end: &str) -> String {
    let joined = alternatives.into_iter().collect::<Vec<_>>().join("|");
    let compact: String = joined.split_whitespace().collect();
    if compact.is_empty() {
        return "None".into();
    }
    format!("Some(Pattern::new({:?}))", format!("(?-u)^(?:{compact}){end}"))
}
