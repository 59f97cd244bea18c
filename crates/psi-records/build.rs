//! Turns libphonenumber's metadata, as the `phonenumber` crate carries it, into static tables.
//!
//! Loading that crate's database checks thousands of patterns, which would cost a one-item client
//! more than its whole query. With the tables, only the patterns that a number needs are compiled.

use std::{collections::BTreeMap, env, error::Error, fmt::Write, fs, path::Path};

use phonenumber::{Metadata, metadata::DATABASE};

fn main() -> Result<(), Box<dyn Error>> {
    let codes: BTreeMap<u16, Vec<&Metadata>> =
        (1..1000).filter_map(|code| Some((code, DATABASE.by_code(&code)?))).collect();
    let mut all: Vec<&Metadata> = codes.values().flatten().copied().collect();
    all.sort_by_key(|plan| plan.id());

    // Regions in alphabetical order, then the plans of calling codes that have no region.
    let (networks, regions): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|plan| plan.id() == "001");
    let tables = [("REGIONS", regions), ("NETWORKS", networks)];
    let (mut source, mut arms) = (String::new(), String::new());
    for (name, plans) in tables {
        writeln!(source, "static {name}: [Plan; {}] = [", plans.len())?;
        for (index, plan) in plans.into_iter().enumerate() {
            let (code, sharing) = (plan.country_code(), &codes[&plan.country_code()]);
            writeln!(source, "{},", entry(plan, sharing))?;
            if sharing[0].id() == plan.id() {
                writeln!(arms, "b\"{code}\" => Some(&{name}[{index}]),")?;
            }
        }
        writeln!(source, "];")?;
    }
    writeln!(source, "fn by_code(code: &[u8]) -> Option<&'static Plan> {{ match code {{ {arms}")?;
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
