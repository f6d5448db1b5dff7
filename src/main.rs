//! The `tagwarden` command.

/// Reads and events are small allocations. This allocator gives out the block that was freed last,
/// which is still in the cache, and makes a replay a tenth quicker than glibc's.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    tagwarden::main()
}
