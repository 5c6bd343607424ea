//! CSV as spreadsheets write and read it: a [`MemberFile`] from another system, and a [`Sheet`]
//! that is safe to open.

mod columns;
mod dates;
mod duplicates;
mod file;
mod members;
mod numbers;
mod records;
mod sheet;

pub use file::MemberFile;
pub use members::{MEMBER_HEADER, member_row};
pub use sheet::{Cell, Sheet};

/// Why a file as a whole cannot be read. The message says what to do, and may quote the file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unreadable(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
