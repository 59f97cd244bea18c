//! Rows of field elements on the wire, with no bit to spare.
//!
//! A row is cut into as many *runs* as a word has bits. The elements at one offset of all runs are
//! concatenated and fill that offset of fewer runs of words, so every step is a vector operation.

use crate::{
    Error,
    field::{Field, Word},
    secret::Secret,
    simd::{update, update_with_two, vectorized},
};

/// Packs and unpacks rows of one width, which is a multiple of 64.
pub(crate) struct Packer<W: Word> {
    field: Field<W>,
    run: usize,
    packed: Secret<W>,
}

impl<W: Word> Packer<W> {
    pub(crate) fn new(field: Field<W>, width: usize) -> Self {
        let run = width / W::BITS as usize;
        Self { field, run, packed: Secret::zeroed(run * field.bits() as usize) }
    }

    pub(crate) fn append(&mut self, row: &[W], message: &mut Vec<u8>) {
        let bits = self.field.bits();
        if bits == W::BITS {
            return message.extend_from_slice(bytemuck::cast_slice(row));
        }
        for (position, values) in (0..).step_by(bits as usize).zip(row.chunks_exact(self.run)) {
            let (start, shift) = ((position / W::BITS) as usize * self.run, position % W::BITS);
            let (low, high) = self.packed[start..].split_at_mut(self.run);
            match shift {
                0 => low.copy_from_slice(values),
                _ => update(low, values, move |word, value| word | value << shift),
            }
            if shift + bits > W::BITS {
                update(&mut high[..self.run], values, move |_, value| value >> (W::BITS - shift));
            }
        }
        message.extend_from_slice(bytemuck::cast_slice(&self.packed));
    }

    /// Reads a peer's row, which must hold field elements.
    pub(crate) fn read(&mut self, bytes: &[u8], row: &mut [W]) -> Result<(), Error> {
        bytemuck::cast_slice_mut(&mut self.packed).copy_from_slice(bytes);
        self.unpack(row, |_, value| value);
        let largest = vectorized(
            #[inline(always)]
            || row.iter().fold(W::ZERO, |largest, &value| largest.max(value)),
        );
        if largest < self.field.modulus { Ok(()) } else { Err(Error::OutOfField) }
    }

    /// Sets the lowest bit of `marks` wherever two packed rows agree.
    pub(crate) fn mark_equal(&mut self, left: &[u8], right: &[u8], marks: &mut [W]) {
        let difference: &mut [u8] = bytemuck::cast_slice_mut(&mut self.packed);
        update_with_two(difference, left, right, |_, left, right| left ^ right);
        self.unpack(marks, |mark, difference| mark | W::from(difference == W::ZERO));
    }

    fn unpack(&self, row: &mut [W], merge: impl Fn(W, W) -> W + Copy) {
        let bits = self.field.bits();
        let mask = W::truncate(u64::MAX >> (64 - bits));
        for (position, values) in (0..).step_by(bits as usize).zip(row.chunks_exact_mut(self.run)) {
            let (start, shift) = ((position / W::BITS) as usize * self.run, position % W::BITS);
            let (low, high) = self.packed[start..].split_at(self.run);
            if shift + bits > W::BITS {
                update_with_two(values, low, &high[..self.run], move |old, low, high| {
                    merge(old, (low >> shift | high << (W::BITS - shift)) & mask)
                });
            } else {
                update(values, low, move |old, word| merge(old, word >> shift & mask));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    fn round_trips<W: Word>() {
        let rng = &mut StdRng::seed_from_u64(1);
        for (bits, width) in (2..=W::BITS).flat_map(|bits| [(bits, 128), (bits, 2048)]) {
            let modulus = u64::MAX >> (64 - bits);
            let mut packer = Packer::new(Field::<W>::new(modulus), width);
            let row: Vec<_> =
                (0..width).map(|_| W::truncate(rng.random_range(0..modulus))).collect();
            let (mut packed, mut read) = (Vec::new(), vec![W::ONE; width]);
            packer.append(&row, &mut packed);
            assert_eq!(packed.len() * 8, width * bits as usize);
            packer.read(&packed, &mut read).unwrap();
            assert!(read == row);

            let (mut other, mut marks, place) = (Vec::new(), vec![W::ZERO; width], bits as usize);
            read[place] = W::truncate(modulus);
            packer.append(&read, &mut other);
            assert_eq!(packer.read(&other, &mut read), Err(Error::OutOfField));
            packer.mark_equal(&packed, &other, &mut marks);
            assert!(marks.iter().enumerate().all(|(index, &mark)| mark == (index != place).into()));
        }
    }

    #[test]
    fn rows_of_every_bit_length_round_trip_and_compare() {
        round_trips::<u16>();
        round_trips::<u32>();
        round_trips::<u64>();
    }
}
