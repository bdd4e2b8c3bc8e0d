//! Building statements. Only `&'static str` can be written as SQL. Everything else is a [`Value`],
//! and a value is written as digits: decimal for a number, hexadecimal for text and bytes. So there is
//! nothing to escape, and nothing that a user sends can be read as SQL.

use std::borrow::Cow;

use rushgate_domain::Moment;
use rushgate_domain::change::BatchId;
use rushgate_domain::keyring::{Fingerprint, InventoryId, Serial};

use rushgate_domain::queue::RowKind;

use crate::dialect::Dialect;

/// Statements are sent once this much has gathered, far below any server's packet limit.
const PACKET_BYTES: usize = 1 << 20;
pub(crate) const ROWS_PER_INSERT: usize = 256;
/// A CASE is searched from its start for every row, so its cost grows with the square of this.
const ROWS_PER_UPDATE: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Value<'a> {
    Null,
    Number(i64),
    Bytes(Cow<'a, [u8]>),
    /// One of the program's own words, stored readably.
    Word(&'static str),
    /// A number, or NULL if any of some conditions in SQL holds.
    NullIf {
        conditions: Vec<&'static str>,
        otherwise: i64,
    },
    /// Values with commas between them, for IN.
    List(Vec<Value<'a>>),
}

macro_rules! values {
    ($($type:ty: |$it:ident| $value:expr;)*) => {$(
        impl<'a> From<$type> for Value<'a> {
            fn from($it: $type) -> Self {
                $value
            }
        }
    )*};
}

values! {
    i64: |it| Self::Number(it);
    u64: |it| Self::Number(it as i64);
    u32: |it| Self::Number(it.into());
    u16: |it| Self::Number(it.into());
    Moment: |it| Self::Number(it.millis());
    InventoryId: |it| Self::Number(it.0);
    Serial: |it| Self::Number(it.0.into());
    BatchId: |it| Self::Number(it.0);
    RowKind: |it| Self::Number(it as i64);
    &'a [u8]: |it| Self::Bytes(it.into());
    &'a str: |it| Self::Bytes(it.as_bytes().into());
    &'a Fingerprint: |it| Self::Bytes(it.0[..].into());
    Vec<u8>: |it| Self::Bytes(it.into());
    String: |it| Self::Bytes(it.into_bytes().into());
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub(crate) fn list<'a>(items: impl IntoIterator<Item: Into<Value<'a>>>) -> Value<'a> {
    Value::List(items.into_iter().map(Into::into).collect())
}

pub(crate) fn json<T: serde::Serialize>(value: &T) -> Value<'static> {
    serde_json::to_vec(value)
        .expect("stored types have text keys")
        .into()
}

/// Splits rows into the groups that get one statement each: up to `most` rows, and fewer if they are large.
pub(crate) fn statements_of<'r, 'v, const N: usize>(
    mut rows: &'r [[Value<'v>; N]],
    most: usize,
) -> impl Iterator<Item = &'r [[Value<'v>; N]]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let mut count = 0;
        while count < rows.len().min(most) && bytes < PACKET_BYTES {
            for value in &rows[count] {
                if let Value::Bytes(value) = value {
                    bytes += value.len();
                }
            }
            count += 1;
        }
        rows.split_off(..count).filter(|group| !group.is_empty())
    })
}

/// Appends to a [`Sql`]: a string literal or `(expression)` as SQL, and `{expression}` as a value.
macro_rules! sql {
    ($to:expr, $($part:tt)*) => {{
        let to: &mut $crate::sql::Sql = &mut $to;
        $($crate::sql::sql!(@part to $part);)*
    }};
    (@part $to:ident {$value:expr}) => { $to.value(&$crate::sql::Value::from($value)) };
    (@part $to:ident ($text:expr)) => { $to.raw($text) };
    (@part $to:ident $text:literal) => { $to.raw($text) };
}

/// A row of values for [`Sql::insert`] and [`Sql::update`].
macro_rules! row {
    ($($value:expr),* $(,)?) => { [$($crate::sql::Value::from($value)),*] };
}

pub(crate) use {row, sql};

/// One or more statements.
pub(crate) struct Sql {
    dialect: Dialect,
    full: Vec<Vec<u8>>,
    text: Vec<u8>,
}

impl Sql {
    pub fn new(dialect: Dialect) -> Self {
        Self {
            dialect,
            full: Vec::new(),
            text: Vec::with_capacity(512),
        }
    }

    pub fn raw(&mut self, text: &'static str) {
        self.text.extend_from_slice(text.as_bytes());
    }

    pub fn value(&mut self, value: &Value<'_>) {
        self.untyped(value);
        if let Value::Bytes(_) = value {
            self.raw(self.dialect.bytes_cast());
        }
    }

    fn untyped(&mut self, value: &Value<'_>) {
        match value {
            Value::Null => self.raw("NULL"),
            Value::Number(number) => self
                .text
                .extend(itoa::Buffer::new().format(*number).as_bytes()),
            Value::Word(word) => sql!(*self, "'" (word) "'"),
            Value::Bytes(bytes) => {
                self.raw(self.dialect.open_bytes());
                let start = self.text.len();
                self.text.resize(start + bytes.len() * 2, 0);
                const_hex::encode_to_slice(bytes, &mut self.text[start..]).expect("room was made");
                self.raw("'");
            }
            Value::NullIf {
                conditions,
                otherwise,
            } if conditions.is_empty() => sql!(*self, { *otherwise }),
            Value::NullIf {
                conditions,
                otherwise,
            } => {
                self.raw("CASE WHEN ");
                self.joined(" OR ", conditions, |sql, condition| sql.raw(condition));
                sql!(*self, " THEN NULL ELSE " {*otherwise} " END");
            }
            Value::List(items) if items.is_empty() => self.raw("NULL"),
            Value::List(items) => self.joined(",", items, Self::value),
        }
    }

    pub fn joined<T>(
        &mut self,
        between: &'static str,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.raw(between);
            }
            write(self, item);
        }
    }

    /// Ends a statement that may be one of very many.
    pub fn end(&mut self) {
        self.raw(";");
        if self.text.len() > PACKET_BYTES {
            self.full.push(std::mem::take(&mut self.text));
        }
    }

    pub fn insert<const N: usize>(
        &mut self,
        table: &'static str,
        columns: [&'static str; N],
        rows: &[[Value<'_>; N]],
    ) {
        self.insert_sparsely(table, columns, &[const { Value::Null }; N], rows);
    }

    /// Leaves out each column that has its default throughout. Parsing is half of what a row costs.
    pub fn insert_sparsely<const N: usize>(
        &mut self,
        table: &'static str,
        columns: [&'static str; N],
        defaults: &[Value<'_>; N],
        rows: &[[Value<'_>; N]],
    ) {
        for rows in statements_of(rows, ROWS_PER_INSERT) {
            let is_used = |column: &usize| rows.iter().any(|row| row[*column] != defaults[*column]);
            let used: Vec<usize> = (0..N).filter(is_used).collect();
            self.text.reserve(rows.len() * 256);
            sql!(*self, "INSERT INTO " (table) " (");
            self.joined(",", &used, |sql, column| sql.raw(columns[*column]));
            self.raw(") VALUES (");
            self.joined("),(", rows, |sql, row| {
                sql.joined(",", &used, |sql, column| sql.untyped(&row[*column]));
            });
            self.raw(")");
            self.end();
        }
    }

    /// Updates rows that the first column identifies, among those that `scope` selects.
    pub fn update<const N: usize>(
        &mut self,
        table: &'static str,
        scope: &[(&'static str, Value<'_>)],
        columns: [&'static str; N],
        rows: &[[Value<'_>; N]],
    ) {
        let hint = self.dialect.by_primary_key();
        for rows in statements_of(rows, ROWS_PER_UPDATE) {
            sql!(*self, "UPDATE " (table) (hint) " SET ");
            self.joined(",", 1..N, |sql, column| {
                let usual = &rows[0][column];
                sql!(*sql, (columns[column]) "=");
                if rows.iter().all(|row| row[column] == *usual) {
                    return sql.value(usual);
                }
                sql!(*sql, "CASE "(columns[0]));
                for row in rows.iter().filter(|row| row[column] != *usual) {
                    sql.raw(" WHEN ");
                    sql.joined(" THEN ", [&row[0], &row[column]], Self::value);
                }
                sql!(*sql, " ELSE " {usual.clone()} " END");
            });
            self.raw(" WHERE ");
            for (column, value) in scope {
                sql!(*self, (column) "=" {value.clone()} " AND ");
            }
            sql!(*self, (columns[0]) " IN (" {list(rows.iter().map(|row| row[0].clone()))} ")");
            self.end();
        }
    }

    /// The text, in pieces that end between statements.
    pub fn into_packets(self) -> impl Iterator<Item = String> {
        let pieces = self
            .full
            .into_iter()
            .chain([self.text])
            .filter(|piece| !piece.is_empty());
        pieces.map(|piece| String::from_utf8(piece).expect("only text and digits were written"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_rows_are_spread_over_packets_that_a_server_takes() {
        let rows: Vec<_> = (0..100u32)
            .map(|id| row![id, vec![id as u8; 300_000]])
            .collect();
        let mut sql = Sql::new(Dialect::MariaDb);
        sql.insert("t", ["id", "data"], &rows);
        sql.update("t", &[], ["id", "data"], &rows);
        let sizes: Vec<_> = sql.into_packets().map(|packet| packet.len()).collect();
        assert!(sizes.iter().all(|size| *size < 4 << 20));
        assert!(sizes.iter().sum::<usize>() > 2 * 100 * 600_000);
    }
}
