//! Spreads many small calls to the file system over threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

/// Further threads that keep a core busy would only queue in the kernel.
const MOST_CORES: usize = 8;

/// What `work` gives for each item, in order, worked out on the machine's cores.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let each = |some: &[T]| Vec::from_iter(some.iter().map(&work));
    if items.len() < 2 {
        return each(items);
    }
    let threads = thread::available_parallelism().map_or(1, |it| it.get().min(MOST_CORES));
    thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(threads));
        let threads = Vec::from_iter(shares.map(|share| scope.spawn(|| each(share))));
        threads.into_iter().flat_map(finish).collect()
    })
}

/// Does `work` for each item, `width` at a time. It suits work that is uneven, or that waits for a disk.
pub fn for_each<T: Sync>(items: &[T], width: usize, work: impl Fn(&T) + Sync) {
    let taken = AtomicUsize::new(0);
    let take = || items.get(taken.fetch_add(1, Ordering::Relaxed));
    thread::scope(|scope| {
        for _ in 0..width.min(items.len()) {
            scope.spawn(|| std::iter::from_fn(take).for_each(&work));
        }
    });
}

/// Does two things at once.
pub fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        (first(), finish(second))
    })
}

fn finish<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|it| panic::resume_unwind(it))
}
