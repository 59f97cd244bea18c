//! Several values in one byte string: the parts of a compound key, or the columns of a label.
//!
//! Every field but the last follows its length, in LEB128. So a single field is stored as it is,
//! and two lists with the same number of fields never give the same bytes.

/// Appends `fields` to `out` as one byte string.
pub fn pack_fields<T: AsRef<[u8]>>(fields: impl IntoIterator<Item = T>, out: &mut Vec<u8>) {
    let mut fields = fields.into_iter().peekable();
    while let Some(field) = fields.next() {
        let field = field.as_ref();
        if fields.peek().is_some() {
            let mut length = field.len();
            while length >= 0x80 {
                out.push(length as u8 | 0x80);
                length >>= 7;
            }
            out.push(length as u8);
        }
        out.extend_from_slice(field);
    }
}

/// Splits what [`pack_fields`] made of `count` fields. `None` if the bytes are anything else.
pub fn unpack_fields(mut packed: &[u8], count: usize) -> Option<Vec<&[u8]>> {
    if count == 0 {
        return packed.is_empty().then(Vec::new);
    }
    let mut fields = Vec::new();
    for _ in 1..count {
        let last = packed.iter().take(4).position(|&byte| byte < 0x80)?;
        let (prefix, rest) = packed.split_at(last + 1);
        let length = prefix.iter().rfold(0, |length, &byte| length << 7 | usize::from(byte & 0x7f));
        let (field, rest) = rest.split_at_checked(length)?;
        fields.push(field);
        packed = rest;
    }
    fields.push(packed);
    Some(fields)
}
