//! The default numbers of threads and bytes for a run, from what the operating system allows.

use std::num::NonZeroUsize;
use std::path::Path;

/// Used when the operating system reports neither free memory nor a limit.
const ASSUMED_MEMORY: u64 = 8 << 30;

/// The address space that one thread reserves for its stacks and tables before it does any work.
const ADDRESSES_OF_A_THREAD: u64 = 96 << 20;

fn number_after(file: &str, label: &str) -> Option<u64> {
    std::fs::read_to_string(file).ok()?.split_once(label)?.1.split_whitespace().next()?.parse().ok()
}

/// The limit on the address space in bytes, as set by `ulimit -v`.
pub fn address_space() -> Option<u64> {
    number_after("/proc/self/limits", "Max address space")
}

/// The number of threads to use: `wanted`, or else one for each core, but no more than fit under a
/// limit on the address space.
pub fn threads(wanted: Option<NonZeroUsize>) -> usize {
    let room = address_space()
        .map_or(usize::MAX, |bytes| (bytes / (4 * ADDRESSES_OF_A_THREAD)).max(1) as usize);
    wanted.or(std::thread::available_parallelism().ok()).map_or(1, usize::from).min(room)
}

/// Three quarters of the least of free memory, a container's limit and a third of the address space.
pub fn usable_memory() -> u64 {
    let bounds = [
        free_memory(),
        container_limit(),
        address_space().map(|bytes| bytes.saturating_sub(ADDRESSES_OF_A_THREAD).max(24 << 20) / 3),
    ];
    bounds.into_iter().flatten().min().unwrap_or(ASSUMED_MEMORY) / 4 * 3
}

#[cfg(target_os = "linux")]
fn free_memory() -> Option<u64> {
    number_after("/proc/meminfo", "MemAvailable:").map(|kilobytes| kilobytes << 10)
}

#[cfg(not(target_os = "linux"))]
fn free_memory() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    Some(system.available_memory()).filter(|&bytes| bytes > 0)
}

/// The least memory limit among the cgroups of this process and all their ancestors.
fn container_limit() -> Option<u64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let memberships =
        groups.lines().filter_map(|line| Some(Path::new(line.splitn(3, ':').nth(2)?)));
    let files = memberships.chain([Path::new("/")]).flat_map(Path::ancestors).flat_map(|group| {
        let group = group.display();
        [
            format!("/sys/fs/cgroup{group}/memory.max"),
            format!("/sys/fs/cgroup/memory{group}/memory.limit_in_bytes"),
        ]
    });
    files.filter_map(|file| number_after(&file, "")).min()
}

/// Runs `job` on a new thread pool, whose threads have ended when this returns. The error is a sentence.
pub fn on_threads<T: Send>(
    threads: usize,
    stack_bytes: usize,
    job: impl FnOnce() -> T + Send,
) -> Result<T, String> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(stack_bytes);
    let result = builder.build_scoped(rayon::ThreadBuilder::run, |pool| pool.install(job));
    result.map_err(|error| format!("cannot start {threads} threads: {error}"))
}
