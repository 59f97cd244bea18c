//! Prints the tables of `docs/benchmarks.md`: the sections named as arguments, or all of them.

mod sections;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    #[cfg(feature = "lookup")]
    if let [command, database, count] = &wanted[..]
        && command == psi_benches::digests::COMMAND
    {
        return psi_benches::digests::add_here(database.as_ref(), count.parse()?);
    }
    let names: Vec<&str> = sections::ALL.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("there is no section {unknown:?}; choose from {}", names.join(", "));
    }
    for (name, run) in sections::ALL {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            run()?;
        }
    }
    Ok(())
}
