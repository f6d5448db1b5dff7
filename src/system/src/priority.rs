//! Records can wait in the store, and reads cannot.

use std::cell::Cell;

/// Where such a thread competes for a core, it gets about a tenth.
const NICENESS: i32 = 10;

/// Has this thread give way to the engine's and the readers' from now on. On Linux that leaves the
/// rest of the process alone.
pub fn give_way() {
    thread_local! {
        static GIVES_WAY: Cell<bool> = const { Cell::new(false) };
    }

    if !GIVES_WAY.replace(true) {
        // Where it is not allowed, the thread just goes on as it was.
        let _ = rustix::process::nice(NICENESS);
    }
}
