//! A file of members. It is read in passes, so that memory does not grow with it: one to find the
//! header, one to learn its dialect, one to find its duplicates if it may have any, and one to use it.

use std::io::{Read, Seek};

use encoding_rs::Encoding;
use proto::customer::{FileColumn, FileOptions, FileRow};

use crate::{
    Error,
    columns::{Columns, Field, Mapping, fold},
    dates::{self, Order},
    duplicates::Duplicates,
    members::Dialect,
    numbers::{self, Clue},
    records::{self, Record},
};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down the header may be.
const MAX_TITLE_ROWS: usize = 50;
const TOTALS: [&str; 5] = ["total", "totals", "sum", "grandtotal", "subtotal"];

pub struct MemberFile<R> {
    source: R,
    encoding: Option<&'static Encoding>,
    separator: u8,
    dialect: Dialect,
    duplicates: Duplicates,
    row_count: u64,
}

/// The first cell that speaks for each of two readings, and the first that could be either.
#[derive(Default)]
struct Evidence {
    sides: [Option<String>; 2],
    unclear: Option<String>,
}

impl<R: Read + Seek> MemberFile<R> {
    /// Refuses a file that could be read in more than one way, before any of it is used.
    pub fn open(mut source: R, options: &FileOptions) -> Result<Self, Error> {
        let encoding = match options.encoding.as_str() {
            "" => None,
            label => Some(
                Encoding::for_label(label.as_bytes())
                    .ok_or_else(|| bad_option("encoding", "a name like windows-1252"))?,
            ),
        };
        let pair = |pair: &String| {
            pair.split_once('=')
                .map(|(theirs, ours)| (theirs.trim().to_lowercase(), ours.to_owned()))
        };
        let tiers = options
            .tiers
            .iter()
            .map(pair)
            .collect::<Option<_>>()
            .ok_or_else(|| bad_option("tier", "THEIRS=OURS"))?;
        let mapping = Mapping::parse(&options.columns)?;
        let (separator, columns) = find_header(&mut source, encoding, &mapping)?;
        columns.check(&mapping)?;

        let dialect = Dialect {
            columns,
            decimal_mark: '.',
            date_order: Order::DayFirst,
            is_ragged: true,
            tiers,
        };
        let mut file = Self {
            source,
            encoding,
            separator,
            dialect,
            duplicates: Duplicates::new(),
            row_count: 0,
        };
        file.survey(options)?;
        if file.duplicates.has_suspects() {
            for record in body(&mut file.source, encoding, separator, &file.dialect)? {
                let record = record?;
                file.dialect
                    .keys(&record)
                    .iter()
                    .for_each(|(_, key)| file.duplicates.locate(key, record.line));
            }
        }
        Ok(file)
    }

    pub fn columns(&self) -> Vec<FileColumn> {
        self.dialect.columns.describe()
    }

    pub fn row_count(&self) -> u64 {
        self.row_count
    }

    /// From the start, each time.
    pub fn rows(&mut self) -> Result<impl Iterator<Item = Result<FileRow, Error>>, Error> {
        let (dialect, duplicates) = (&self.dialect, &self.duplicates);
        let row = move |record: Record| {
            let conflict = dialect.keys(&record).into_iter().find_map(|(name, key)| {
                Some(format!(
                    "it has the same {name} as {}: keep one",
                    duplicates.others(&key, record.line)?
                ))
            });
            let (member, error) = match conflict.map_or_else(|| dialect.member(&record), Err) {
                Ok(member) => (Some(member), String::new()),
                Err(error) => (None, error),
            };
            FileRow { line: record.line as i64, member, error }
        };
        Ok(body(&mut self.source, self.encoding, self.separator, dialect)?
            .map(move |record| record.map(row)))
    }

    fn survey(&mut self, options: &FileOptions) -> Result<(), Error> {
        let (mut marks, mut orders) = (Evidence::default(), Evidence::default());
        // Where commas separate cells, they are for thousands. Where semicolons do, they are for decimals.
        let usual_mark = if self.separator == b';' { ',' } else { '.' };
        let (mut grouped, mut is_unusual, mut odd_rows) = (None, false, 0);
        for record in body(&mut self.source, self.encoding, self.separator, &self.dialect)? {
            let record = record?;
            self.row_count += 1;
            odd_rows += u64::from(record.cells().count() != self.dialect.columns.width());
            self.dialect.keys(&record).into_iter().for_each(|(_, key)| self.duplicates.note(key));
            for cell in [Field::Points, Field::HeldPoints, Field::LifetimePoints]
                .map(|field| self.dialect.text(&record, field))
            {
                match numbers::clue(cell) {
                    Clue::DecimalMark(mark) => {
                        // A number that is no balance may be a slip, so it can only raise doubt.
                        if numbers::whole(cell, mark).is_ok() {
                            note(&mut marks.sides[usize::from(mark == ',')], &record, cell);
                        }
                        is_unusual |= mark != usual_mark;
                    }
                    Clue::Unclear(mark)
                        if mark == usual_mark || b"\t|".contains(&self.separator) =>
                    {
                        note(&mut marks.unclear, &record, cell)
                    }
                    Clue::Unclear(_) => note(&mut grouped, &record, cell),
                    Clue::None => {}
                }
            }
            for cell in [Field::Expiry, Field::EnrolledAt, Field::GraceEndsAt]
                .map(|field| self.dialect.text(&record, field))
            {
                match [Order::DayFirst, Order::MonthFirst].map(|order| dates::day(cell, order)) {
                    [Some(_), None] => note(&mut orders.sides[0], &record, cell),
                    [None, Some(_)] => note(&mut orders.sides[1], &record, cell),
                    [one, other] if one != other => note(&mut orders.unclear, &record, cell),
                    _ => {}
                }
            }
        }

        if is_unusual && grouped.is_some() {
            marks = Evidence { unclear: grouped, ..Evidence::default() };
        }
        self.dialect.is_ragged =
            odd_rows == self.row_count || odd_rows > (self.row_count / 100).max(1);
        let mark = marks.settle("decimal-mark", &options.decimal_mark, [".", ","])?;
        self.dialect.decimal_mark = mark.map_or(usual_mark, |side| ['.', ','][side]);
        let order = orders.settle("date-order", &options.date_order, ["dmy", "mdy"])?;
        self.dialect.date_order = [Order::DayFirst, Order::MonthFirst][order.unwrap_or(0)];
        Ok(())
    }
}

impl Evidence {
    /// Which of the two readings holds, or `None` if it makes no difference.
    fn settle(self, option: &str, given: &str, names: [&str; 2]) -> Result<Option<usize>, Error> {
        let [first, second] = names;
        if !given.is_empty() {
            let side = names.iter().position(|name| name.eq_ignore_ascii_case(given));
            return side
                .map(Some)
                .ok_or_else(|| bad_option(option, &format!("{first:?} or {second:?}")));
        }
        let problem = match (self.sides, self.unclear) {
            ([Some(one), Some(other)], _) => {
                format!("{one} and {other} are written in different ways")
            }
            ([None, None], Some(cell)) => format!("{cell} can be read in two ways"),
            (sides, _) => return Ok(sides.iter().position(Option::is_some)),
        };
        Err(Error::Unreadable(format!("{problem}: pass --{option} {first} or --{option} {second}")))
    }
}

fn note(first: &mut Option<String>, record: &Record, cell: &str) {
    first.get_or_insert_with(|| format!("{cell:?} on line {}", record.line));
}

/// The separator and the row that together give the most columns that we know.
fn find_header(
    source: &mut (impl Read + Seek),
    encoding: Option<&'static Encoding>,
    mapping: &Mapping,
) -> Result<(u8, Columns), Error> {
    let (mut best, mut failure) = (None::<(u8, Columns)>, None);
    for separator in SEPARATORS {
        for record in records::read(source, encoding, separator)?.take(MAX_TITLE_ROWS) {
            let columns = match record {
                Ok(record) => Columns::of(&record, mapping),
                Err(error) => {
                    failure.get_or_insert(error);
                    break;
                }
            };
            if best.as_ref().is_none_or(|(_, best)| columns.likeness() > best.likeness()) {
                best = Some((separator, columns));
            }
        }
    }
    match (best, failure) {
        (Some(best), None) => Ok(best),
        (Some(best), _) if best.1.check(mapping).is_ok() => Ok(best),
        (_, failure) => {
            Err(failure.unwrap_or_else(|| Error::Unreadable("the file is empty".to_owned())))
        }
    }
}

/// The rows that are members.
fn body<'a>(
    source: &'a mut (impl Read + Seek),
    encoding: Option<&'static Encoding>,
    separator: u8,
    dialect: &'a Dialect,
) -> Result<impl Iterator<Item = Result<Record, Error>> + 'a, Error> {
    let is_member = |record: &Record| {
        let is_total = record
            .cells()
            .find(|cell| !cell.is_empty())
            .is_some_and(|it| TOTALS.contains(&fold(it).as_str()))
            && !dialect.text(record, Field::Email).contains('@')
            && !dialect.text(record, Field::Phone).contains(|c: char| c.is_ascii_digit());
        record.line > dialect.columns.line && !dialect.columns.is_repeated_by(record) && !is_total
    };
    Ok(records::read(source, encoding, separator)?
        .filter(move |record| record.as_ref().map_or(true, is_member)))
}

fn bad_option(option: &str, expected: &str) -> Error {
    Error::Unreadable(format!("--{option} must be {expected}"))
}
