//! Issues a stack's certificates, and renews them while it runs.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use mesh::identity::Authority;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

/// The wall clock is polled, because a timer does not advance while the machine is suspended.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Issues the certificates, and again after each third of `lifetime` until the handle is dropped.
/// The authority's key stays in memory.
pub fn issue_and_renew(
    directory: PathBuf,
    lifetime: Duration,
) -> anyhow::Result<AbortOnDropHandle<()>> {
    let authority = Authority::generate()?;
    let mut issued_at = SystemTime::now();
    authority.issue_all(&directory, lifetime)?;
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        let mut is_failing = false;
        loop {
            sleep(POLL_INTERVAL).await;
            // An error means that the clock was set back, perhaps to before the validity period.
            if issued_at.elapsed().is_ok_and(|age| age < lifetime / 3) {
                continue;
            }
            let result = authority.issue_all(&directory, lifetime);
            match &result {
                Ok(()) => issued_at = SystemTime::now(),
                Err(_) if is_failing => {}
                Err(error) => {
                    eprintln!("cannot renew the mesh's certificates, retrying: {error:#}")
                }
            }
            is_failing = result.is_err();
        }
    })))
}
