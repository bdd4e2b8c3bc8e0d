//! Cells of a CSV file that a spreadsheet shows as they were written.

use std::borrow::Cow;

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];

pub(super) type Cell<'a> = Cow<'a, str>;

pub(super) struct Rows(csv::Writer<Vec<u8>>);

impl Rows {
    pub fn new() -> Self {
        let mut builder = csv::WriterBuilder::new();
        // Quoting all text keeps a semicolon or a tab in it from splitting the cell in other locales.
        builder
            .terminator(csv::Terminator::CRLF)
            .quote_style(csv::QuoteStyle::NonNumeric);
        Self(builder.from_writer(Vec::new()))
    }

    /// Adds a row that consists of these groups of cells.
    pub fn add(&mut self, groups: &[&[Cell<'_>]]) {
        let cells = groups.iter().flat_map(|group| group.iter());
        self.0
            .write_record(cells.map(|cell| cell.as_bytes()))
            .expect("rows are of one length");
    }

    pub fn finish(self) -> Vec<u8> {
        self.0.into_inner().expect("a vector takes any bytes")
    }
}

/// A value that Rushgate has made, or an empty cell.
pub(super) fn plain(value: Option<impl ToString>) -> Cell<'static> {
    value
        .map(|value| value.to_string().into())
        .unwrap_or_default()
}

/// Puts an apostrophe before text that a spreadsheet would change or run. Text that already starts with
/// one gets another, so dropping the first always gives the original back.
pub(super) fn text(value: &str) -> Cell<'_> {
    let trimmed = value.trim_start().to_lowercase();
    let is_formula = value.starts_with(char::is_whitespace)
        || trimmed.starts_with(['=', '+', '-', '@', '\'', '＝', '＋', '－', '＠']);
    let is_word_of_a_value = |word: &str| {
        ["", "e", "t", "am", "pm"].contains(&word)
            || word.len() <= 9 && MONTHS.iter().any(|month| word.starts_with(month))
    };
    let is_value = trimmed.contains(|letter: char| letter.is_ascii_digit())
        && trimmed
            .split(|letter: char| !letter.is_alphabetic())
            .all(is_word_of_a_value);
    // A short whole number looks the same whether or not it is read as one.
    let survives = value.len() <= 11
        && value
            .parse::<u64>()
            .is_ok_and(|number| number.to_string() == value);
    if is_formula || is_value && !survives || ["true", "false"].contains(&trimmed.trim_end()) {
        format!("'{value}").into()
    } else {
        value.into()
    }
}

#[cfg(test)]
mod tests {
    use super::text;

    #[test]
    fn only_text_that_a_spreadsheet_would_change_is_marked() {
        let changed = [
            "=1+1",
            "+49 30",
            "-2",
            "@SUM(A1)",
            "\t=x",
            " =x",
            "'quoted",
            "007",
            "1e5",
            "1/2",
            "12:30",
            "110101199003074518",
            "MARCH1",
            "TRUE",
            "5%",
        ];
        for value in changed {
            assert_eq!(text(value), format!("'{value}"));
        }
        for value in [
            "alice",
            "buyer-17",
            "1001",
            "北京南",
            "a=b",
            "e",
            "5c0ffee1",
            "pay_123",
        ] {
            assert_eq!(text(value), value);
        }
    }
}
