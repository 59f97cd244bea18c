//! Prints the seconds that crrl takes for an item of setup.

mod setup;

fn main() {
    println!("{}", setup::seconds_per_item());
}
