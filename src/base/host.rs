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

/// The bytes that the process may map, as set by `ulimit -v` or `ulimit -d`. Both count what is
/// only reserved, such as stacks and node stores.
fn address_space() -> Option<u64> {
    let limits = ["Max address space", "Max data size"];
    limits.into_iter().filter_map(|label| number_after("/proc/self/limits", label)).min()
}

/// The number of threads to use: `wanted`, or else one for each core, but no more than fit under a
/// limit on the address space.
pub fn threads(wanted: Option<NonZeroUsize>) -> usize {
    let room = address_space()
        .map_or(usize::MAX, |bytes| (bytes / (4 * ADDRESSES_OF_A_THREAD)).max(1) as usize);
    wanted.or(std::thread::available_parallelism().ok()).map_or(1, usize::from).min(room)
}

/// The greatest memory limit that is reached before an allocation is refused for lack of addresses.
pub fn most_memory(threads: usize) -> u64 {
    let left = |bytes: u64| bytes.saturating_sub(threads as u64 * ADDRESSES_OF_A_THREAD);
    address_space().map_or(u64::MAX, |bytes| left(bytes).max(8 << 20) / 4 * 3)
}

/// Three quarters of the least of free memory, a container's limit and a third of the address space.
pub fn usable_memory() -> u64 {
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let bounds = [
        free_memory(),
        container_limit("/sys/fs/cgroup", &groups),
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

/// The least memory limit among the cgroups that `groups` lists and all their ancestors. Above
/// `memory.high` a process is not killed, but it is throttled until it hardly moves.
fn container_limit(mount: &str, groups: &str) -> Option<u64> {
    let memberships =
        groups.lines().filter_map(|line| Some(Path::new(line.splitn(3, ':').nth(2)?)));
    let files = memberships.chain([Path::new("/")]).flat_map(Path::ancestors).flat_map(|group| {
        let group = group.display();
        [
            format!("{mount}{group}/memory.max"),
            format!("{mount}{group}/memory.high"),
            format!("{mount}/memory{group}/memory.limit_in_bytes"),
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

#[test]
fn the_least_limit_of_a_cgroup_and_its_ancestors_counts() {
    let mount = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(mount.path().join("user/job")).unwrap();
    let limit_after = |file: &str, value: &str| {
        std::fs::write(mount.path().join(file), value).unwrap();
        container_limit(mount.path().to_str().unwrap(), "0::/user/job\n")
    };
    assert_eq!(limit_after("user/job/memory.high", "max\n"), None);
    assert_eq!(limit_after("user/job/memory.max", "3000\n"), Some(3000));
    assert_eq!(limit_after("user/job/memory.high", "2000\n"), Some(2000));
    assert_eq!(limit_after("user/memory.high", "1000\n"), Some(1000));
}
