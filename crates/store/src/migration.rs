//! Converts a service's keys from an older format, before the service accepts calls.

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::{Error, Redis, register::Register};

/// Where a migration continues, such as a partition number or a `SCAN` cursor. It is `None` before
/// the first batch and after the last.
pub type MigrationCursor = Option<String>;

/// One conversion of one service's keys. A service's list of migrations is append-only.
pub struct Migration {
    /// Stored in Redis, so it never changes.
    pub name: &'static str,
    /// Converts the batch at the cursor, and returns the cursor of the next batch.
    ///
    /// A batch is repeated after a crash, and can still be running on one replica when another has
    /// finished and accepts calls. Each write must therefore be atomic, and conditional on the
    /// value still having its old form.
    pub migrate_batch:
        fn(Redis, MigrationCursor) -> BoxFuture<'static, Result<MigrationCursor, Error>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    /// The names of the migrations that have finished, in order.
    completed: Vec<String>,
    /// The cursor of the migration that follows them.
    cursor: MigrationCursor,
}

/// Runs those of `migrations` that have not finished, in order, from the last stored cursor.
pub async fn run_migrations(
    redis: &Redis,
    service_name: &str,
    migrations: &[Migration],
) -> Result<(), Error> {
    let key = format!("loyaltymesh:migrations:{service_name}");
    let mut register = Register::load(redis, &key).await?;
    loop {
        let mut progress: Progress = register.decode_value()?.unwrap_or_default();
        let mut pending = migrations.iter();
        for name in &progress.completed {
            if pending.next().is_none_or(|migration| migration.name != name) {
                return Err(Error::Unfit(format!(
                    "Redis holds {service_name} data that was converted by the migration `{name}`, \
                     which this version of loyalty does not have: upgrade loyalty"
                )));
            }
        }
        let Some(migration) = pending.next() else {
            return match progress.cursor {
                None => Ok(()),
                Some(_) => Err(Error::Unfit(format!(
                    "Redis holds {service_name} data that a newer version of loyalty has partly \
                     migrated: upgrade loyalty"
                ))),
            };
        };

        if progress.cursor.is_none() {
            tracing::info!(migration = migration.name, "starting a migration");
        }
        progress.cursor = (migration.migrate_batch)(redis.clone(), progress.cursor).await?;
        if progress.cursor.is_none() {
            tracing::info!(migration = migration.name, "finished a migration");
            progress.completed.push(migration.name.to_owned());
        }
        register.compare_and_set(&progress).await?;
    }
}
