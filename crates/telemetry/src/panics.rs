//! Ends the process on a panic that nothing handles. Without this, a panic ends only its thread or
//! task, and the process passes its health checks while that work is never done again.

use std::panic::{self, AssertUnwindSafe};

use futures::FutureExt;

/// The exit code of a Rust program whose main thread panics.
const PANIC_EXIT_CODE: i32 = 101;

tokio::task_local! {
    /// Set while [`catch_panic`] polls its future.
    static IS_CAUGHT: ();
}

/// The future passed to [`catch_panic`] panicked. The panic's message is on standard error.
#[derive(Debug, thiserror::Error)]
#[error("internal error: a panic was caught, and its message is in the log")]
pub struct CaughtPanic;

/// Makes a panic in any thread or task end the process, unless it occurs inside [`catch_panic`].
/// That includes the threads and tasks of libraries.
pub fn exit_on_panic() {
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        print_panic(panic);
        if IS_CAUGHT.try_with(|()| ()).is_err() {
            std::process::exit(PANIC_EXIT_CODE);
        }
    }));
}

/// Runs one unit of work, such as a request, so that a panic fails only that unit. An input that
/// always panics would otherwise end every replica in turn. Tasks that `future` spawns are not covered.
pub async fn catch_panic<T>(future: impl Future<Output = T>) -> Result<T, CaughtPanic> {
    IS_CAUGHT.scope((), AssertUnwindSafe(future).catch_unwind()).await.map_err(|_| CaughtPanic)
}
