//! Whole numbers, however they are punctuated.

/// What a number says of its file's decimal mark.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clue {
    None,
    DecimalMark(char),
    /// Like 1.234: the mark may be either.
    Unclear(char),
}

pub fn clue(cell: &str) -> Clue {
    let (_, digits) = signed(cell);
    let is_number = digits.chars().all(|c| c.is_ascii_digit() || ".,".contains(c));
    let Some(place) = digits.rfind(['.', ',']).filter(|_| is_number) else { return Clue::None };
    let (before, mark, after) =
        (&digits[..place], char::from(digits.as_bytes()[place]), &digits[place + 1..]);
    let could_group =
        after.len() == 3 && (1..=3).contains(&before.len()) && !before.starts_with('0');
    let decimal_mark = match () {
        _ if before.contains(mark) => other(mark),
        _ if could_group && !before.contains(other(mark)) => return Clue::Unclear(mark),
        _ => mark,
    };
    // A mistyped number says nothing about the others.
    if split(&digits, decimal_mark).is_some() {
        Clue::DecimalMark(decimal_mark)
    } else {
        Clue::None
    }
}

pub fn other(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

pub fn whole(cell: &str, decimal_mark: char) -> Result<i64, &'static str> {
    let (is_negative, digits) = signed(cell);
    let (whole, fraction) = split(&digits, decimal_mark).ok_or("is not a number")?;
    if fraction.bytes().any(|digit| digit != b'0') {
        return Err("is not a whole number of points");
    }
    let number: i64 = whole.parse().map_err(|_| "is too large")?;
    Ok(if is_negative { -number } else { number })
}

/// The digits before and after the decimal mark.
fn split(digits: &str, decimal_mark: char) -> Option<(String, &str)> {
    let (whole, fraction) = digits.split_once(decimal_mark).unwrap_or((digits, ""));
    let groups: Vec<_> = whole.split(other(decimal_mark)).collect();
    // In India the groups before the last have two digits.
    let is_grouped = match groups[..] {
        [first, ref middle @ .., last] => {
            first.len() <= 3
                && last.len() == 3
                && middle.iter().all(|group| (2..=3).contains(&group.len()))
        }
        _ => true,
    };
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let is_number =
        groups.iter().all(|group| !group.is_empty() && is_digits(group)) && is_digits(fraction);
    (is_grouped && is_number).then(|| (groups.concat(), fraction))
}

/// Whether it is negative, and the rest without the marks that can only group digits.
fn signed(cell: &str) -> (bool, String) {
    let in_brackets = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let negative = in_brackets
        .or_else(|| cell.strip_prefix(['-', '−', '–']))
        .or_else(|| cell.strip_suffix('-'));
    let digits = negative.or_else(|| cell.strip_prefix('+')).unwrap_or(cell);
    (negative.is_some(), digits.replace(|c: char| c.is_whitespace() || "'’".contains(c), ""))
}
