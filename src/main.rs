//! The `csmv` command. Settings that concern the whole process are made here, so that the library
//! changes nothing in a program that embeds it.

fn main() -> std::process::ExitCode {
    // OxiDD starts a worker thread for each node store, and takes the size of its stack only from
    // the environment. The worker is never used, and the default of 1 GB of addresses would not fit
    // under `ulimit -v`.
    // SAFETY: the process has one thread, so nothing else reads the environment.
    unsafe { std::env::set_var("OXIDD_STACK_SIZE", "131072") };
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    use_one_arena_if_addresses_are_capped();
    csmv::main()
}

/// glibc reserves 64 MB of addresses for each thread's heap, and is very slow once that is refused.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn use_one_arena_if_addresses_are_capped() {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `getrlimit` writes only to `limit`, and no other thread allocates during `mallopt`.
    unsafe {
        libc::getrlimit(libc::RLIMIT_AS, &mut limit);
        if limit.rlim_cur != libc::RLIM_INFINITY {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}
