//! How many bins there are and how large, so that hashing fails with probability below 2^-40.

use super::TABLES;

/// The most server items in the average bin. It bounds a range's messages.
pub(super) const MAX_LOAD: usize = 64;
/// The chance allowed for a server's bin to overflow. The client's table takes the last quarter.
pub(super) const OVERFLOW: f64 = 0.75 / (1_u64 << 40) as f64;

/// The bins of one table, so that all items find a place but with probability 2^-42.
pub(super) fn cuckoo_bins(items: usize) -> usize {
    (4 * items).div_ceil(9) + 128
}

/// The least size that no bin exceeds, by the union bound over Poisson tails, which dominate the
/// real ones. It uses only exactly rounded operations, so all machines agree.
pub(super) fn bin_size(items: usize, table_bins: usize) -> usize {
    let load = items as f64 / table_bins as f64;
    let mut weights = [1.0; 4 * MAX_LOAD];
    for count in 1..weights.len() {
        weights[count] = weights[count - 1] * load / count as f64;
    }
    let allowed = OVERFLOW * weights.iter().sum::<f64>() / (TABLES * table_bins) as f64;
    let mut tail = 0.0;
    let size = weights.iter().rposition(|weight| {
        tail += weight;
        tail > allowed
    });
    size.unwrap_or(0).min(items).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log_factorials(count: usize) -> Vec<f64> {
        let mut sum = 0.0;
        let mut next = |n: usize| {
            sum += (n.max(1) as f64).ln();
            sum
        };
        (0..=count).map(&mut next).collect()
    }

    /// A smallest set of `k` items that cannot be placed hits `k - 1` bins, each at least twice.
    /// This sums the chances of all such sets: exactly for small `k`, and by Chernoff's bound above.
    fn cuckoo_failure(items: usize, bins: usize, factorial: &[f64]) -> f64 {
        let choose = |n: usize, k: usize| factorial[n] - factorial[k] - factorial[n - k];
        // The ways for `k` items to hit each of so many bins at least twice.
        const SMALL: usize = 24;
        let mut covers = [[0.0; SMALL]; SMALL];
        covers[0][0] = 1.0;
        for (k, hit) in (2..SMALL).flat_map(|k| (1..k).map(move |hit| (k, hit))) {
            covers[k][hit] =
                hit as f64 * (covers[k - 1][hit] + (k - 1) as f64 * covers[k - 2][hit - 1]);
        }
        let points = [2.15_f64, 2.3, 2.7, 3.3].map(|z| ((z.exp() - 1.0 - z).ln(), z.ln()));
        let term = |k: usize| {
            let bound = |(twice, z): (f64, f64)| (k - 1) as f64 * twice - 3.0 * k as f64 * z;
            let coverings = 3.0 * factorial[k] + points.map(bound).into_iter().fold(0.0, f64::min);
            let sets = choose(items, k) + choose(3 * bins, k - 1);
            (sets + coverings - 3.0 * k as f64 * (bins as f64).ln()).exp()
        };
        let exact = |k: usize| {
            let table = |hit: usize| (choose(bins, hit) - k as f64 * (bins as f64).ln()).exp();
            let chances: Vec<_> = (0..k).map(|hit| table(hit) * covers[k][hit]).collect();
            let splits = (0..k).flat_map(|a| (0..k - a).map(move |b| [a, b, k - 1 - a - b]));
            let chance = |split: [usize; 3]| split.iter().map(|&hit| chances[hit]).product::<f64>();
            choose(items, k).exp() * splits.map(chance).sum::<f64>()
        };
        (4..=items).map(|k| if k < SMALL { exact(k) } else { term(k) }).sum()
    }

    #[test]
    fn the_clients_items_fit_but_with_probability_2_to_the_minus_42() {
        let factorial = log_factorials(3 * cuckoo_bins(1 << 20));
        for items in (0..3000).step_by(7).chain((12..=20).map(|bits| 1 << bits)) {
            let failure = cuckoo_failure(items, cuckoo_bins(items), &factorial);
            assert!(failure.log2() < -42.0, "{items} items: 2^{}", failure.log2());
        }
        // A fixed ratio is not enough for short lists.
        assert!(cuckoo_failure(100, 45, &factorial).log2() > -40.0);
    }
}
