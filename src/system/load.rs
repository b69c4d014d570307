//! What the commands that this process has started take of the machine. It is read from /proc.

use std::fs;
use std::time::{Duration, Instant};

use super::processes;

/// Linux counts processor time in hundredths of a second, on every architecture.
const TICK: Duration = Duration::from_millis(10);
/// Commands that are quicker than this gain too little from running side by side to pay for more folders.
const WORTHWHILE: Duration = Duration::from_secs(2);
const MOST_SIDE_BY_SIDE: u64 = 32;

/// What some commands took, one after another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    elapsed: Duration,
    processor: Duration,
    peak_bytes: u64,
}

impl Load {
    /// Adds what this process's descendants take while `command` runs.
    pub async fn measure<T>(&mut self, command: impl Future<Output = T>) -> T {
        let (began, mut ticks) = (Instant::now(), 0);
        let sample = async {
            loop {
                tokio::time::sleep(TICK * 10).await;
                let all = processes::descendants_of(rustix::process::getpid());
                let used = all.iter().filter_map(|id| used_by(id.as_raw_pid()));
                let now = used.fold([0; 2], |sum, it| [sum[0] + it[0], sum[1] + it[1]]);
                (ticks, self.peak_bytes) = (ticks.max(now[0]), self.peak_bytes.max(now[1]));
            }
        };
        let done = tokio::select! { done = command => done, never = sample => never };
        self.elapsed += began.elapsed();
        self.processor += TICK * u32::try_from(ticks).unwrap_or(u32::MAX);
        done
    }

    /// How many such runs fit on this machine at once, if that is more than one.
    pub fn room_here(&self) -> Option<u32> {
        let cores = std::thread::available_parallelism().ok()?.get();
        let free = fs::read_to_string("/proc/meminfo").ok()?;
        self.room(cores as u32, bytes_of("MemAvailable:", &free)?)
    }

    /// Half of the free memory is left for the agents, and for tests that grow.
    fn room(&self, cores: u32, free_bytes: u64) -> Option<u32> {
        let by_processor = (self.elapsed * cores).div_duration_f64(self.processor.max(TICK)) as u64;
        let room = by_processor.min(free_bytes / 2 / self.peak_bytes.max(1)).min(MOST_SIDE_BY_SIDE);
        (room > 1 && self.elapsed >= WORTHWHILE).then_some(room as u32)
    }
}

/// The ticks of a process and of the children that it has waited for, and the bytes that it holds.
fn used_by(process: i32) -> Option<[u64; 2]> {
    let read = |file| fs::read_to_string(format!("/proc/{process}/{file}")).ok();
    let stat = read("stat")?;
    let times = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(4);
    let ticks = times.filter_map(|it| it.parse::<u64>().ok()).sum();
    Some([ticks, bytes_of("VmRSS:", &read("status")?).unwrap_or(0)])
}

fn bytes_of(key: &str, table: &str) -> Option<u64> {
    let row = table.lines().find_map(|line| line.strip_prefix(key))?;
    row.split_whitespace().next()?.parse::<u64>().ok().map(|kilobytes| kilobytes << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn as_many_run_at_once_as_both_the_cores_and_the_memory_allow() {
        let room = |elapsed, processor, gigabytes: u64| {
            let [elapsed, processor] = [elapsed, processor].map(Duration::from_secs);
            Load { elapsed, processor, peak_bytes: gigabytes << 30 }.room(8, 16 << 30)
        };
        assert_eq!(
            [room(60, 120, 1), room(60, 1, 4), room(60, 0, 0)],
            [Some(4), Some(2), Some(32)]
        );
        assert_eq!([room(60, 300, 1), room(60, 1, 5), room(1, 0, 0)], [None; 3]);
    }
}
