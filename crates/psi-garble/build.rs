//! Derives LowMC's recurrences. An instance takes about 100 million bits of its LFSR and 1,400 rank
//! checks, which no process should repeat at start-up.

#[path = "src/lowmc/constants.rs"]
mod constants;
#[path = "src/lowmc/instance.rs"]
#[expect(unreachable_pub, reason = "the library exports it")]
mod instance;
#[path = "src/lowmc/recurrence.rs"]
mod recurrence;
#[path = "src/lowmc/sum.rs"]
mod sum;

use std::{env, error::Error, fmt::Write, fs, path::Path};

use constants::Constants;
use instance::Instance;
use sum::Sum;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let mut source = String::from("[");
    for instance in Instance::ALL {
        source += "&[";
        let sums = recurrence::derive(instance.sboxes(), &Constants::generate(instance.rounds()));
        for Sum { first_group, taps, key, constant } in sums {
            let taps = taps.escape_ascii();
            write!(source, "Sum {{ first_group: {first_group}, taps: b\"{taps}\", ")?;
            writeln!(source, "key: {key:#x}, constant: {constant} }},")?;
        }
        source += "],";
    }
    source += "]";
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("lowmc.rs"), source)?)
}
