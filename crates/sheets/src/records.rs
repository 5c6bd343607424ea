//! From bytes to rows of cells.

use std::io::{self, Read, Seek};

use csv::StringRecord;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::Error;

/// Follows the file. It is a row of its own unless a quote is still open.
const LAST_LINE: &str = "\n\0\n";

pub struct Record {
    /// Where it begins, from 1.
    pub line: u64,
    cells: StringRecord,
}

/// Turns CR and CRLF into LF, which is all that the CSV reader counts lines by.
struct Newlines<R> {
    inner: R,
    follows_cr: bool,
}

impl Record {
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(str::trim)
    }

    pub fn cell(&self, place: usize) -> Option<&str> {
        self.cells.get(place).map(str::trim)
    }
}

/// The rows that are not blank, from the start of the file.
pub fn read<'a>(
    source: &'a mut (impl Read + Seek),
    encoding: Option<&'static Encoding>,
    separator: u8,
) -> Result<impl Iterator<Item = Result<Record, Error>> + 'a, Error> {
    source.rewind()?;
    let mut decoder = DecodeReaderBytesBuilder::new();
    let text = decoder
        .encoding(encoding)
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source);
    let text = Newlines { inner: text, follows_cr: false }.chain(LAST_LINE.as_bytes());
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text);

    let next = move || {
        let mut cells = csv::ByteRecord::new();
        match reader.read_byte_record(&mut cells) {
            Ok(true) if cells.as_slice() != b"\0" => Some(record(cells, reader.position().line())),
            Ok(_) => None,
            Err(error) => Some(Err(Error::Io(error.into()))),
        }
    };
    let is_blank = |record: &Record| record.cells().all(str::is_empty);
    Ok(std::iter::from_fn(next).filter(move |record| !record.as_ref().is_ok_and(is_blank)))
}

fn record(cells: csv::ByteRecord, next_line: u64) -> Result<Record, Error> {
    let breaks = cells.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64;
    if cells.as_slice().ends_with(LAST_LINE.as_bytes()) {
        return Err(Error::Unreadable(format!(
            "line {}: a quote is never closed",
            next_line - breaks
        )));
    }
    let line = next_line - breaks - 1;
    let cells = StringRecord::from_byte_record(cells).map_err(|_| {
        Error::Unreadable(format!(
            "line {line} is not UTF-8 text: save the file as CSV UTF-8, or name its encoding, \
             as in --encoding windows-1252"
        ))
    })?;
    Ok(Record { line, cells })
}

impl<R: Read> Read for Newlines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (count, mut kept) = (self.inner.read(buffer)?, 0);
            for place in 0..count {
                let byte = buffer[place];
                if !(self.follows_cr && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.follows_cr = byte == b'\r';
            }
            if kept > 0 || count == 0 {
                return Ok(kept);
            }
        }
    }
}
