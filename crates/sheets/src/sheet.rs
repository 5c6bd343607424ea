//! Writing, so that no cell runs as a formula.

/// A spreadsheet may take a cell that begins with one of these for a formula. The apostrophe that
/// prevents it is among them, so that reading can always take one off again.
const NEEDS_GUARD: [char; 12] =
    ['=', '+', '-', '@', '\t', '\r', '\n', '＝', '＋', '－', '＠', '\''];

/// Ready to be written.
pub struct Cell(String);

pub struct Sheet(csv::Writer<Vec<u8>>);

impl Sheet {
    pub fn new<const N: usize>(header: Option<&[&str; N]>) -> Self {
        // Where the list separator is a semicolon, a spreadsheet would split an unquoted cell at one.
        let mut writer = csv::WriterBuilder::new();
        writer.quote_style(csv::QuoteStyle::NonNumeric);
        let mut sheet = Self(writer.from_writer(Vec::new()));
        header.into_iter().for_each(|names| sheet.add(names.map(|name| Cell(name.to_owned()))));
        sheet
    }

    pub fn add<const N: usize>(&mut self, row: [Cell; N]) {
        self.0.write_record(row.map(|cell| cell.0)).expect("a sheet's rows are of one length");
    }

    pub fn finish(self) -> String {
        let bytes = self.0.into_inner().expect("a vector takes every write");
        String::from_utf8(bytes).expect("every cell is text")
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self(if needs_guard(&text) { format!("'{text}") } else { text })
    }
}

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Self(number.to_string())
    }
}

/// To the second, which is as much as a spreadsheet keeps.
impl From<Option<prost_types::Timestamp>> for Cell {
    fn from(time: Option<prost_types::Timestamp>) -> Self {
        Self(
            time.map(|time| prost_types::Timestamp { nanos: 0, ..time }.to_string())
                .unwrap_or_default(),
        )
    }
}

/// The text of a cell, without the ways of marking it as text, or the `.0` of one that was not.
pub(crate) fn unguarded(cell: &str) -> &str {
    let is_marked =
        |text: &&str| needs_guard(text) || text.starts_with(|c: char| c.is_ascii_digit());
    let marked = cell
        .strip_prefix('\'')
        .filter(is_marked)
        .or_else(|| cell.strip_prefix("=\"")?.strip_suffix('"'));
    marked.or_else(|| without_point(cell)).unwrap_or(cell)
}

/// Also for what reading would otherwise change.
fn needs_guard(text: &str) -> bool {
    text.starts_with(NEEDS_GUARD)
        || text.starts_with(char::is_whitespace)
        || without_point(text).is_some()
}

fn without_point(text: &str) -> Option<&str> {
    text.strip_suffix(".0").filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
}
