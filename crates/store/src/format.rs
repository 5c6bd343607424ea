//! The version of the stored format, which keeps a build from opening data that it would misread.

use serde::{Deserialize, Serialize};

use crate::{Error, Partition, Redis, register::Register};

/// The version of everything that is stored: Redis values, workflow state and the data directory.
pub const FORMAT_VERSION: u32 = 3;
/// The oldest format that this build can upgrade.
const MIN_FORMAT_VERSION: u32 = 2;

const FORMAT_KEY: &str = "loyaltymesh:format";

#[derive(Serialize, Deserialize)]
struct Format {
    version: u32,
    #[serde(default)]
    partitions: u8,
}

/// Rejects a `version` that this build cannot open. `store_name` is the subject of the message.
pub fn check_format_version(store_name: &str, version: u32) -> Result<(), Error> {
    let remedy = match version {
        MIN_FORMAT_VERSION..=FORMAT_VERSION => return Ok(()),
        ..MIN_FORMAT_VERSION => "start from empty stores",
        _ => "upgrade loyalty",
    };
    Err(Error::Unfit(format!(
        "{store_name} holds data in format {version}, and this version of loyalty reads formats \
         {MIN_FORMAT_VERSION} to {FORMAT_VERSION}: {remedy}"
    )))
}

/// Rejects an unsupported format, and marks an empty or older Redis with [`FORMAT_VERSION`]. The
/// mark precedes every other write, so an older build never opens partly migrated data.
pub async fn check_format(redis: &Redis) -> Result<(), Error> {
    let mut register = Register::load(redis, FORMAT_KEY).await?;
    loop {
        if let Some(stored) = register.decode_value::<Format>()? {
            check_format_version("Redis", stored.version)?;
            if stored.partitions != Partition::COUNT {
                return Err(Error::Unfit(format!(
                    "Redis holds data in {} partitions, and this build of loyalty uses {}",
                    stored.partitions,
                    Partition::COUNT
                )));
            }
            if stored.version == FORMAT_VERSION {
                return Ok(());
            }
        }
        let current = Format { version: FORMAT_VERSION, partitions: Partition::COUNT };
        register.compare_and_set(&current).await?;
    }
}
