//! Spreads many small calls to the file system over the machine's cores.

use std::{panic, thread};

/// Further threads would only queue in the kernel.
const MOST_THREADS: usize = 8;

/// What `work` gives for each item, in order.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let each = |some: &[T]| Vec::from_iter(some.iter().map(&work));
    if items.len() < 2 {
        return each(items);
    }
    let threads = thread::available_parallelism().map_or(1, |it| it.get().min(MOST_THREADS));
    thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(threads));
        let threads = Vec::from_iter(shares.map(|share| scope.spawn(|| each(share))));
        threads.into_iter().flat_map(finish).collect()
    })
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
