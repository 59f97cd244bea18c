//! Section.

pub(super) fn run() -> anyhow::Result<()> {
    Ok(())
}
