//! One lane, on `crypto-bigint`.

use crypto_bigint::{
    CtAssign, CtEq, Uint,
    modular::{FixedMontyForm, FixedMontyParams},
};

use super::power::Arithmetic;

/// Products in the library's Montgomery form.
pub(super) struct Library<'a, const LIMBS: usize>(pub(super) &'a FixedMontyParams<LIMBS>);

impl<const LIMBS: usize> Arithmetic<LIMBS> for Library<'_, LIMBS> {
    const LANES: usize = 1;
    type Value = Uint<LIMBS>;

    fn load(&mut self, numbers: &[Uint<LIMBS>]) -> Uint<LIMBS> {
        montgomery_mul(self.0, &numbers[0], self.0.r2())
    }

    fn store(&mut self, value: &Uint<LIMBS>, numbers: &mut [Uint<LIMBS>]) {
        numbers[0] = FixedMontyForm::from_montgomery(*value, self.0).retrieve();
    }

    fn mul(&mut self, value: &mut Uint<LIMBS>, factor: &Uint<LIMBS>) {
        *value = montgomery_mul(self.0, value, factor);
    }

    fn square(&mut self, value: &mut Uint<LIMBS>) {
        *value = FixedMontyForm::from_montgomery(*value, self.0).square().to_montgomery();
    }

    fn lookup(&self, value: &mut Uint<LIMBS>, table: &[Uint<LIMBS>], index: impl Fn(usize) -> u8) {
        let wanted = index(0);
        for (position, entry) in (0u8..).zip(table) {
            value.ct_assign(entry, position.ct_eq(&wanted));
        }
    }
}

/// `a * b / 2^BITS`.
pub(super) fn montgomery_mul<const LIMBS: usize>(
    params: &FixedMontyParams<LIMBS>,
    a: &Uint<LIMBS>,
    b: &Uint<LIMBS>,
) -> Uint<LIMBS> {
    let form = |value: &Uint<LIMBS>| FixedMontyForm::from_montgomery(*value, params);
    form(a).mul(&form(b)).to_montgomery()
}
