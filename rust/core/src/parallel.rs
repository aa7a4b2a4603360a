//! The one place that decides about threads.
//!
//! Rows are cut into blocks whose size depends on the row count alone, and the blocks' results are
//! combined in order, so every thread count gives the same bits.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

const MAX_THREADS: usize = 1024;
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Blocks whose partial results are held at once.
const WAVE: usize = 128;

/// Rows in each block of a table: a multiple of every tile size.
pub fn block_rows(rows: usize) -> usize {
    (rows / 32).next_multiple_of(256).clamp(256, 8192)
}

pub fn blocks(rows: usize) -> impl Iterator<Item = Range<usize>> {
    let size = block_rows(rows);
    (0..rows).step_by(size).map(move |start| start..rows.min(start + size))
}

/// A thread pool and the flag that cancels one call's work on it.
pub struct Workers {
    pool: Arc<ThreadPool>,
    cancelled: AtomicBool,
    /// What the work last said of itself, until that is taken.
    progress: Mutex<Option<String>>,
}

impl Workers {
    /// `threads`, else `RAYON_NUM_THREADS`, else `OMP_NUM_THREADS`, else every core.
    pub fn new(threads: Option<usize>) -> Result<Self> {
        let from_environment =
            |name| std::env::var(name).ok()?.trim().parse::<usize>().ok().filter(|&n| n > 0);
        let threads = threads
            .or_else(|| from_environment("RAYON_NUM_THREADS"))
            .or_else(|| from_environment("OMP_NUM_THREADS"))
            .unwrap_or_else(cores);
        crate::ensure!(
            (1..=MAX_THREADS).contains(&threads),
            "threads must be from 1 to {MAX_THREADS}, not {threads}"
        );
        Ok(Self {
            pool: pool_of(threads)?,
            cancelled: AtomicBool::new(false),
            progress: Mutex::new(None),
        })
    }

    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    /// Long loops call this between rows or tiles.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Leaves a line for whoever watches the work, without waiting for them.
    pub fn report(&self, progress: String) {
        *self.progress.lock().unwrap_or_else(PoisonError::into_inner) = Some(progress);
    }

    pub fn take_progress(&self) -> Option<String> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    /// Runs `job` on the pool while this thread asks `interrupted` whether to cancel it.
    pub fn supervise<R: Send>(
        &self,
        job: impl FnOnce() -> Result<R> + Send,
        mut interrupted: impl FnMut() -> bool,
    ) -> Result<R> {
        let (sender, receiver) = channel();
        self.pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(job())));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(result) => return result,
                    // The job panicked, and the scope passes that on.
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::Cancelled),
                    Err(RecvTimeoutError::Timeout) => {
                        if self.check().is_ok() && interrupted() {
                            self.cancelled.store(true, Ordering::Relaxed);
                        }
                    }
                }
            }
        })
    }

    /// Maps the parts in parallel and folds their results in order. The earliest error wins.
    pub fn fold<P: Send, R: Send>(
        &self,
        parts: impl IntoIterator<Item = P>,
        map: impl Fn(P) -> Result<R> + Sync,
        mut fold: impl FnMut(R),
    ) -> Result<()> {
        let mut parts = parts.into_iter().peekable();
        while parts.peek().is_some() {
            let wave: Vec<P> = parts.by_ref().take(WAVE).collect();
            let run = |part| self.check().and_then(|()| map(part));
            let results: Vec<Result<R>> =
                self.pool.install(|| wave.into_par_iter().with_max_len(1).map(run).collect());
            for result in results {
                fold(result?);
            }
        }
        Ok(())
    }

    /// Runs rayon's own parallel algorithms on this pool rather than the global one.
    pub fn install<R: Send>(&self, job: impl FnOnce() -> R + Send) -> R {
        self.pool.install(job)
    }
}

fn cores() -> usize {
    // Asking reads the control-group files, which is slow beside a small call.
    static CORES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// Pools are keyed by process id: a forked child inherits the pools but not their threads.
fn pool_of(threads: usize) -> Result<Arc<ThreadPool>> {
    type Key = (u32, usize);
    static POOLS: Mutex<Vec<(Key, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    let key = (std::process::id(), threads);
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, pool)) = pools.iter().find(|(known, _)| *known == key) {
        return Ok(Arc::clone(pool));
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build().map_err(|error| {
        Error::Invalid(format!("could not start {threads} threads ({error}); ask for fewer"))
    })?;
    let pool = Arc::new(pool);
    pools.push((key, Arc::clone(&pool)));
    Ok(pool)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_cover_every_row_once_and_fold_in_order() {
        for rows in [0, 1, 256, 257, 3_000_001] {
            let mut next = 0;
            let in_order = |block: Range<usize>| {
                assert_eq!(block.start, next);
                next = block.end;
            };
            Workers::new(Some(3)).unwrap().fold(blocks(rows), Ok, in_order).unwrap();
            assert_eq!(next, rows);
        }
    }

    #[test]
    fn an_interrupt_stops_an_endless_job() {
        let workers = Workers::new(Some(1)).unwrap();
        let endless = || -> Result<()> {
            loop {
                workers.check()?;
            }
        };
        assert_eq!(workers.supervise(endless, || true), Err(Error::Cancelled));
    }
}
