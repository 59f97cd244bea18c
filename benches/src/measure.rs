//! Clocks. Shared machines drift, so contestants take turns and each keeps its best time.

use std::{hint::black_box, time::Instant};

use cpu_time::ProcessTime;

/// Seconds that one run took.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    /// Elapsed time.
    pub wall: f64,
    /// Processor time of all this process's threads.
    pub cpu: f64,
}

/// Runs `work` once.
pub fn once<T>(work: impl FnOnce() -> T) -> (T, Time) {
    let (wall, cpu) = (Instant::now(), ProcessTime::now());
    let result = black_box(work());
    let (wall, cpu) = (wall.elapsed().as_secs_f64(), cpu.elapsed().as_secs_f64());
    (result, Time { wall, cpu })
}

/// Runs the contestants in turn, `rounds` times over, and gives the best time of each.
pub fn side_by_side<const N: usize>(
    rounds: usize,
    mut contestants: [&mut dyn FnMut(); N],
) -> [Time; N] {
    let mut best = [Time { wall: f64::INFINITY, cpu: f64::INFINITY }; N];
    for _ in 0..rounds {
        for (best, work) in best.iter_mut().zip(&mut contestants) {
            let ((), time) = once(work);
            best.wall = best.wall.min(time.wall);
            best.cpu = best.cpu.min(time.cpu);
        }
    }
    best
}
