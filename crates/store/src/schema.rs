//! The tables, and bringing a database up to date.

use crate::session::only;
use crate::sql::sql;
use crate::{Error, Result, Session};

/// Entry n takes a store from format n to n + 1. MySQL cannot undo a half-run entry, so each must be
/// safe to run again.
const MIGRATIONS: [&str; 1] = [include_str!("../migrations/1.sql")];
const FORMAT: u32 = MIGRATIONS.len() as u32;

/// Checks the store's format, migrates it if allowed to, and returns its secret.
pub(crate) async fn ensure(session: &mut Session, may_write: bool) -> Result<[u8; 32]> {
    // SQLite does not wait while another process turns its log on, as one that starts beside this may.
    for _ in 0..20 {
        match try_ensure(session, may_write).await {
            Err(Error::LockTimeout) => {
                tokio::time::sleep(std::time::Duration::from_millis(rand::random_range(
                    10..100,
                )))
                .await
            }
            outcome => return outcome,
        }
    }
    Err(Error::LockTimeout)
}

async fn try_ensure(session: &mut Session, may_write: bool) -> Result<[u8; 32]> {
    loop {
        match control(session).await? {
            Some((FORMAT, secret)) => return Ok(secret),
            Some((format, _)) if format > FORMAT => {
                return Err(Error::Setup(format!(
                    "its data is in format {format}, and this build knows formats up to {FORMAT}; \
                     use a newer Rushgate"
                )));
            }
            found if may_write => migrate(session, found.map_or(0, |(format, _)| format)).await?,
            _ => {
                return Err(Error::Setup(
                    "it holds no current store; `rushgate serve` makes one".into(),
                ));
            }
        }
    }
}

async fn control(session: &mut Session) -> Result<Option<(u32, [u8; 32])>> {
    let tables: i64 = only(session.run_text(session.dialect.find_control()).await?)?.number()?;
    if tables == 0 {
        return Ok(None);
    }
    let row = session
        .run_text("SELECT format, secret FROM rushgate_control")
        .await?
        .pop();
    row.map(|mut row| Ok((row.number()?, row.array()?)))
        .transpose()
}

async fn migrate(session: &mut Session, from: u32) -> Result<()> {
    let dialect = session.dialect;
    let fill =
        |text: String, (placeholder, column): (&str, &str)| text.replace(placeholder, column);
    let tables = dialect
        .column_types()
        .into_iter()
        .fold(MIGRATIONS[from as usize].into(), fill);
    let (before, after) = dialect.guard_migration();
    session.run_text(format!("{before}{tables}{after}")).await?;
    let (secret, to): ([u8; 32], _) = (rand::random(), from + 1);
    let finish = session.transact(|sql| {
        sql!(*sql, "INSERT INTO rushgate_catalog VALUES (1, 0)" (dialect.unless_present())
            "INSERT INTO rushgate_feed VALUES (1, 0, 0, 0)" (dialect.unless_present())
            "INSERT INTO rushgate_control VALUES (1, " {to} "," {&secret[..]} "," (dialect.now()) ", 0)"
            (dialect.unless_present())
            "UPDATE rushgate_control SET format = " {to} " WHERE format = " {from} ";");
    });
    finish.await.map(drop)
}
