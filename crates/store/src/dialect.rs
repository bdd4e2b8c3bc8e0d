//! Every place where the three databases differ.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    MySql,
    MariaDb,
    Postgres,
}

impl Dialect {
    fn pick(
        self,
        sqlite: &'static str,
        mysql: &'static str,
        postgres: &'static str,
    ) -> &'static str {
        match self {
            Self::Sqlite => sqlite,
            Self::MySql | Self::MariaDb => mysql,
            Self::Postgres => postgres,
        }
    }

    /// Runs on each new connection. A transaction waits 5 s for a lock, and the database ends one
    /// whose node has been silent for 3 s, so a frozen node cannot hold up the others for longer.
    ///
    /// SQLite copies each page that a statement changes, and would spill the copies into a new file.
    pub fn session_settings(self) -> &'static str {
        self.pick(
            "PRAGMA busy_timeout = 5000; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; \
             PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 2000; \
             PRAGMA temp_store = MEMORY",
            "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; \
             SET SESSION autocommit = 1, innodb_lock_wait_timeout = 5, net_read_timeout = 3, \
             net_write_timeout = 3, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION' \
             /*M! , idle_transaction_timeout = 3 */",
            "SET default_transaction_isolation = 'read committed'; SET lock_timeout = '5s'; \
             SET idle_in_transaction_session_timeout = '3s'; SET standard_conforming_strings = on; \
             SET tcp_user_timeout = 3000; SET client_min_messages = warning; SET jit = off",
        )
    }

    /// MySQL, unlike MariaDB, has no timeout for idle transactions, so the one for idle connections is
    /// lowered while a transaction is open.
    pub fn begin(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN IMMEDIATE;",
            Self::MySql => "SET SESSION wait_timeout = 3; BEGIN;",
            Self::MariaDb | Self::Postgres => "BEGIN;",
        }
    }

    /// What follows COMMIT or ROLLBACK.
    pub fn after_transaction(self) -> &'static str {
        if self == Self::MySql {
            "; SET SESSION wait_timeout = DEFAULT"
        } else {
            ""
        }
    }

    /// Starts a transaction that reads one moment of the database and blocks nobody.
    pub fn begin_snapshot(self) -> &'static str {
        self.pick(
            "BEGIN",
            "SET SESSION net_write_timeout = 60 /*M! , idle_transaction_timeout = 0 */; \
             SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; \
             START TRANSACTION WITH CONSISTENT SNAPSHOT",
            "BEGIN ISOLATION LEVEL REPEATABLE READ; \
             SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL tcp_user_timeout = 0",
        )
    }

    /// SQLite has one writer, which holds every lock from BEGIN IMMEDIATE on.
    pub fn for_update(self) -> &'static str {
        self.pick("", " FOR UPDATE", " FOR UPDATE")
    }

    pub fn skip_locked(self) -> &'static str {
        self.pick("", " FOR UPDATE SKIP LOCKED", " FOR UPDATE SKIP LOCKED")
    }

    /// Reads the catalog's stamp under a shared lock. PostgreSQL lets new sharers of a row overtake a
    /// waiting writer for ever, while its table locks queue fairly.
    pub fn share_catalog(self) -> &'static str {
        self.pick(
            "SELECT stamp FROM rushgate_catalog;",
            "SELECT stamp FROM rushgate_catalog WHERE id = 1 LOCK IN SHARE MODE;",
            "LOCK rushgate_catalog IN SHARE MODE; SELECT stamp FROM rushgate_catalog;",
        )
    }

    pub fn own_catalog(self) -> &'static str {
        self.pick(
            "SELECT stamp FROM rushgate_catalog;",
            "SELECT stamp FROM rushgate_catalog WHERE id = 1 FOR UPDATE;",
            "LOCK rushgate_catalog IN EXCLUSIVE MODE; SELECT stamp FROM rushgate_catalog;",
        )
    }

    /// MySQL would scan a small table, and wait on the locks of rows that it does not want.
    pub fn by_primary_key(self) -> &'static str {
        self.pick("", " FORCE INDEX (PRIMARY)", "")
    }

    /// Without statistics, a list of many shelves looks worse to a planner than reading a whole sale.
    pub fn by_buyer(self) -> &'static str {
        self.pick(
            " INDEXED BY sqlite_autoindex_rushgate_orders_2",
            " FORCE INDEX (rushgate_buyers)",
            "",
        )
    }

    /// Goes before a query for a page in an index's order. Until a table has statistics, as just after a
    /// rush, PostgreSQL would sort all the remaining rows for each page.
    pub fn without_sorting(self) -> &'static str {
        self.pick("", "", "SET LOCAL enable_sort = off;")
    }

    /// Ends an INSERT into a table with an `id`, so that it skips the rows that exist.
    pub fn unless_present(self) -> &'static str {
        let standard = " ON CONFLICT (id) DO NOTHING;";
        self.pick(standard, " ON DUPLICATE KEY UPDATE id = id;", standard)
    }

    /// Goes between such an INSERT and the assignments for a row that exists.
    pub fn or_update(self) -> &'static str {
        let standard = " ON CONFLICT (id) DO UPDATE SET ";
        self.pick(standard, " ON DUPLICATE KEY UPDATE ", standard)
    }

    /// Milliseconds since 1970 on the database's clock.
    pub fn now(self) -> &'static str {
        self.pick(
            "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
            "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000",
            "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
        )
    }

    /// What stands before the hexadecimal digits of a byte string.
    pub fn open_bytes(self) -> &'static str {
        self.pick("x'", "x'", "'\\x")
    }

    /// What a byte string needs after it where no column gives it a type.
    pub fn bytes_cast(self) -> &'static str {
        self.pick("", "", "::bytea")
    }

    /// Counts the tables named `rushgate_control`.
    pub fn find_control(self) -> &'static str {
        self.pick(
            "SELECT COUNT(*) FROM sqlite_master WHERE name = 'rushgate_control'",
            "SELECT COUNT(*) FROM information_schema.tables \
             WHERE table_schema = DATABASE() AND table_name = 'rushgate_control'",
            "SELECT COUNT(to_regclass('rushgate_control'))",
        )
    }

    /// Lets one starting node at a time change the tables. MySQL commits around each CREATE TABLE,
    /// but runs them safely side by side.
    pub fn guard_migration(self) -> (&'static str, &'static str) {
        let postgres = "BEGIN; SELECT COUNT(*) FROM (SELECT pg_advisory_xact_lock(7480)) AS guard;";
        let before = self.pick("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE;", "", postgres);
        (before, self.pick("COMMIT", "DO 0", "COMMIT"))
    }

    /// Selects 1 if a commit can be answered before it is on disk, and says what to set if so.
    pub fn lax_commits(self) -> (&'static str, &'static str) {
        let query = self.pick(
            "SELECT COUNT(*) FROM pragma_database_list WHERE name = 'main' AND file = ''",
            "SELECT CAST(@@innodb_flush_log_at_trx_commit IN (0, 2) \
             OR (@@log_bin AND @@sync_binlog <> 1) AS SIGNED)",
            "SELECT COUNT(*) WHERE 'off' IN \
             (current_setting('fsync'), current_setting('synchronous_commit'))",
        );
        let remedy = self.pick(
            "name a file, not a database in memory",
            "set innodb_flush_log_at_trx_commit = 1 and, if the binary log is on, sync_binlog = 1",
            "turn fsync and synchronous_commit on",
        );
        (query, remedy)
    }

    /// Replaces the placeholders in the schema. All text is stored as bytes, because MySQL's usual
    /// collations ignore case, accents and trailing spaces, and PostgreSQL's text refuses NUL.
    pub fn column_types(self) -> [(&'static str, &'static str); 6] {
        let mysql_table = " ENGINE = InnoDB";
        [
            ("{print}", self.pick("BLOB", "VARBINARY(32)", "BYTEA")),
            ("{name}", self.pick("BLOB", "VARBINARY(255)", "BYTEA")),
            ("{data}", self.pick("BLOB", "LONGBLOB", "BYTEA")),
            (
                "{counter}",
                self.pick("INTEGER", "BIGINT AUTO_INCREMENT", "BIGSERIAL"),
            ),
            ("{clustered}", self.pick(" WITHOUT ROWID", mysql_table, "")),
            ("{table}", self.pick("", mysql_table, "")),
        ]
    }
}
