//! Days, however they are spelt.

use jiff::civil::Date;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

/// The day as it is written, whatever time or zone follows. `None` if it is no day in that order.
pub fn day(cell: &str, order: Order) -> Option<Date> {
    let cell = cell.to_lowercase();
    let before_time = cell.find(':').map_or(cell.as_str(), |colon| {
        cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('t')
    });
    let words: Vec<_> =
        before_time.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let month_named =
        |word: &str| MONTHS.iter().position(|month| word.len() >= 3 && month.starts_with(word));
    let month =
        words.iter().find_map(|word| month_named(word)).map(|place| (place + 1).to_string());
    // What is left out is a weekday, a month's name, or the "th" of "4th".
    let numbers = words.iter().map(|word| word.trim_end_matches(char::is_alphabetic));
    let numbers: Vec<_> = numbers.filter(|number| !number.is_empty()).collect();

    let (year, month, day) = match (&numbers[..], month.as_deref()) {
        (&[year, day], Some(month)) if year.len() == 4 => (year, month, day),
        (&[day, year], Some(month)) => (year, month, day),
        (&[all], None) if all.len() == 8 && all.is_ascii() => (&all[..4], &all[4..6], &all[6..]),
        (&[year, month, day], None) if year.len() == 4 => (year, month, day),
        // Nobody puts the month first between dots.
        (&[day, month, year], None) if order == Order::DayFirst || before_time.contains('.') => {
            (year, month, day)
        }
        (&[month, day, year], None) => (year, month, day),
        _ => return None,
    };
    let year = match (year.parse::<i16>().ok()?, year.len()) {
        (year, 4) => year,
        (year @ ..70, 2) => 2000 + year,
        (year, 2) => 1900 + year,
        _ => return None,
    };
    Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()
}
