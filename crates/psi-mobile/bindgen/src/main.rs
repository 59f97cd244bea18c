//! Generates the Kotlin and Python bindings. Maturin finds this program by its name.

fn main() {
    uniffi::uniffi_bindgen_main();
}
