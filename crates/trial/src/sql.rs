//! A connection to a store's database, behind the product's back.

use sqlx::{Any, AnyConnection, AssertSqlSafe, Connection, Decode, Row};
use tokio::runtime::Runtime;

pub struct Sql {
    connection: AnyConnection,
    runtime: Runtime,
}

impl Sql {
    pub fn connect(url: &str) -> Self {
        sqlx::any::install_default_drivers();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .expect("a runtime");
        Self {
            connection: runtime
                .block_on(AnyConnection::connect(url))
                .expect("a connection"),
            runtime,
        }
    }

    /// Runs statements, and returns the first column of their rows, which must be numbers.
    pub fn try_run(&mut self, statements: &str) -> Result<Vec<i64>, sqlx::Error> {
        self.first_column(statements)
    }

    /// The same for a column of bytes.
    #[track_caller]
    pub fn bytes(&mut self, query: &str) -> Vec<Vec<u8>> {
        self.first_column(query).expect("the query")
    }

    fn first_column<T: for<'r> Decode<'r, Any>>(
        &mut self,
        statements: &str,
    ) -> Result<Vec<T>, sqlx::Error> {
        let rows = self
            .runtime
            .block_on(sqlx::raw_sql(AssertSqlSafe(statements)).fetch_all(&mut self.connection))?;
        rows.iter().map(|row| row.try_get_unchecked(0)).collect()
    }

    #[track_caller]
    pub fn run(&mut self, statements: &str) -> Vec<i64> {
        self.try_run(statements).expect("the statements")
    }
}
