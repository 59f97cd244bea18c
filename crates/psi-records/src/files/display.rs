//! Canonical items as text, for a server that is told the matches.

use super::escape::{append_cells, inert};
use crate::{KeyShape, Kind, unpack_fields};

impl KeyShape {
    /// A canonical item as one harmless CSV row, with a cell for each part of the key.
    pub fn display(&self, item: &[u8]) -> String {
        let parts = unpack_fields(item, self.kinds().len()).unwrap_or_else(|| vec![item]);
        let cells = self.kinds().zip(parts).map(|(kind, part)| match (kind, part.try_into()) {
            (Kind::U32, Ok(bytes)) => u32::from_be_bytes(bytes).to_string(),
            _ => inert(part),
        });
        let mut row = Vec::new();
        append_cells(cells, b',', &mut row);
        String::from_utf8_lossy(&row).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pack_fields;

    #[test]
    fn parts_become_harmless_cells() {
        let mut item = Vec::new();
        pack_fields([&[0, 0, 1, 2][..], b"=a,b\x1b"], &mut item);
        assert_eq!(KeyShape::new([Kind::U32, Kind::Text]).display(&item), r#"258,"'=a,b\u{1b}""#);
        assert_eq!(KeyShape::from(Kind::Phone).display(b"+4915112345678"), "+4915112345678");
    }
}
