//! How much of the computer a run may use when the user does not say.

/// For a system that does not tell.
const ASSUMED_MEMORY: u64 = 8 << 30;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Three quarters of the least of free memory, a container's limit and half the address space.
pub fn usable_memory() -> u64 {
    let number_after = |file: &str, label: &str| -> Option<u64> {
        std::fs::read_to_string(file)
            .ok()?
            .split_once(label)?
            .1
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    };
    let bounds = [
        number_after("/proc/meminfo", "MemAvailable:").map(|kilobytes| kilobytes << 10),
        number_after("/sys/fs/cgroup/memory.max", ""),
        number_after("/sys/fs/cgroup/memory/memory.limit_in_bytes", ""),
        number_after("/proc/self/limits", "Max address space").map(|bytes| bytes / 2),
    ];
    bounds.into_iter().flatten().min().unwrap_or(ASSUMED_MEMORY) / 4 * 3
}

/// The error is a sentence.
pub fn pool(threads: usize, stack_bytes: usize) -> Result<rayon::ThreadPool, String> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(stack_bytes).build();
    pool.map_err(|error| format!("cannot start {threads} threads: {error}"))
}
