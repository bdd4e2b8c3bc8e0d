//! Synchronous replication on PostgreSQL and MariaDB, with planned and unplanned failovers.
//!
//! A primary never answers a commit that its replica has not received. That includes a primary that
//! has no replica yet, so each failover ends by building a fresh one.

use std::mem;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::database::{Brand, DatabaseServer, postgres_tool};
use crate::process::{Scratch, flag, run, wait_for};
use crate::proxy::Proxy;

const POSTGRES_OPTIONS: &[&str] = &[
    "--synchronous_standby_names=*",
    // A replica that was cut off must still find the log that it missed.
    "--wal_keep_size=1GB",
    "--wal_retrieve_retry_interval=100ms",
];

const MARIADB_OPTIONS: &[&str] = &[
    "--log-bin=binlog",
    "--relay-log=relay",
    "--log-slave-updates",
    "--binlog-format=ROW",
    "--sync-binlog=1",
    "--gtid-strict-mode",
    "--rpl-semi-sync-master-enabled",
    "--rpl-semi-sync-master-wait-point=AFTER_SYNC",
    // Ten days. Past this timeout the primary would go on without its replica.
    "--rpl-semi-sync-master-timeout=864000000",
    // Each new replica copies this file.
    "--innodb-log-file-size=16M",
];

/// Starts a primary and its replica.
pub fn start_pair(brand: Brand) -> (DatabaseServer, Replica) {
    let options = options(brand);
    let options: Vec<&str> = options.iter().map(String::as_str).collect();
    let mut primary = DatabaseServer::start(brand, &options);
    let replica = Replica::of(&mut primary);
    (primary, replica)
}

pub struct Replica {
    pub server: DatabaseServer,
    /// Its only way to the primary. While this is cut or stalled, the primary's commits wait.
    pub link: Proxy,
}

impl Replica {
    /// Makes the primary read-only, waits for the replica to catch up, and promotes it.
    ///
    /// Afterwards `primary` is the promoted server and `self` is a fresh replica of it. Returns the
    /// old primary, which still runs and keeps its connections.
    pub fn switch_over(&mut self, primary: &mut DatabaseServer) -> DatabaseServer {
        primary.set_read_only(true);
        if primary.brand() == Brand::Postgres {
            let position = primary.sql("SELECT pg_current_wal_flush_lsn()");
            let caught_up = format!("SELECT pg_last_wal_receive_lsn() >= '{}'", position.trim());
            wait_for_value(&self.server, &caught_up, "t");
        } else {
            self.wait_until_applied(primary.sql("SELECT @@gtid_binlog_pos").trim());
        }
        self.take_over(primary)
    }

    /// Crashes the primary, lets the replica apply all that it has received, and promotes it. What a
    /// stalled link has held back is lost.
    ///
    /// Afterwards `primary` is the promoted server and `self` is a fresh replica of it.
    pub fn fail_over(&mut self, primary: &mut DatabaseServer) {
        primary.crash();
        self.take_over(primary);
    }

    fn take_over(&mut self, primary: &mut DatabaseServer) -> DatabaseServer {
        self.link.cut();
        self.promote();
        let fresh = Self::of(&mut self.server);
        let promoted = mem::replace(self, fresh).server;
        mem::replace(primary, promoted)
    }

    fn promote(&self) {
        if self.server.brand() == Brand::Postgres {
            // It replays all that it has received before it ends recovery.
            assert_eq!(self.server.sql("SELECT pg_promote(true, 120)").trim(), "t");
            return;
        }
        // Stopping both threads at once would discard what is received and not yet applied.
        let status = self.server.sql("STOP SLAVE IO_THREAD; SHOW SLAVE STATUS");
        // The client prints no column names. Gtid_IO_Pos is the column after Using_Gtid.
        let mut columns = status.split('\t').skip_while(|it| *it != "Slave_Pos");
        self.wait_until_applied(columns.nth(1).expect("the last GTID received"));
        self.server.sql(
            "STOP SLAVE; RESET SLAVE ALL; SET GLOBAL rpl_semi_sync_slave_enabled = 0, \
             GLOBAL rpl_semi_sync_master_enabled = 1, GLOBAL read_only = 0",
        );
    }

    fn wait_until_applied(&self, gtid: &str) {
        let applied = format!("SELECT MASTER_GTID_WAIT('{gtid}', 1)");
        wait_for_value(&self.server, &applied, "0");
    }

    /// Builds a replica of a primary that has no clients yet, and waits until commits rely on it.
    fn of(primary: &mut DatabaseServer) -> Self {
        let link = Proxy::start(primary.port());
        let server = if primary.brand() == Brand::Postgres {
            start_postgres_replica(primary, &link)
        } else {
            start_mariadb_replica(primary, &link)
        };
        Self { server, link }
    }
}

/// Primaries and replicas have the same options, so that a promoted replica restarts as a primary.
fn options(brand: Brand) -> Vec<String> {
    static NEXT_SERVER_ID: AtomicU32 = AtomicU32::new(1);
    let shared = match brand {
        Brand::Postgres => POSTGRES_OPTIONS,
        Brand::MariaDb => MARIADB_OPTIONS,
        Brand::MySql => panic!("only PostgreSQL and MariaDB are replicated here"),
    };
    let mut options: Vec<String> = shared.iter().map(ToString::to_string).collect();
    if brand == Brand::MariaDb {
        let id = NEXT_SERVER_ID.fetch_add(1, Ordering::Relaxed);
        options.push(format!("--server-id={id}"));
    }
    options
}

fn start_postgres_replica(primary: &DatabaseServer, link: &Proxy) -> DatabaseServer {
    let folder = Scratch::new();
    // The replica goes on to use the address that its backup came from.
    run(postgres_tool("pg_basebackup", &folder)
        .args(["--host=127.0.0.1", "--username=root"])
        .arg(format!("--port={}", link.port()))
        .args(["--write-recovery-conf", "--checkpoint=fast", "--no-sync"])
        .arg(flag("pgdata", folder.join("data"))));
    let replica = DatabaseServer::start_in(folder, Brand::Postgres, options(Brand::Postgres));
    let replicas = "SELECT COUNT(*) FROM pg_stat_replication WHERE state = 'streaming' AND sync_state = 'sync'";
    wait_for_value(primary, replicas, "1");
    replica
}

fn start_mariadb_replica(primary: &mut DatabaseServer, link: &Proxy) -> DatabaseServer {
    let folder = Scratch::new();
    // The files of a frozen server are what a crash would leave, and the copy recovers from them.
    primary.sql("FLUSH LOCAL TABLES");
    primary.process.freeze();
    run(Command::new("cp")
        .arg("-a")
        .arg(primary.folder().join("data"))
        .arg(folder.path()));
    primary.process.thaw();
    let replica = DatabaseServer::start_in(folder, Brand::MariaDb, options(Brand::MariaDb));
    // As a semi-synchronous primary, it would wait for a replica of its own on all that it applies.
    replica.sql(&format!(
        "SET GLOBAL rpl_semi_sync_master_enabled = 0, GLOBAL rpl_semi_sync_slave_enabled = 1, \
         GLOBAL read_only = 1; \
         SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos; \
         CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {}, MASTER_USER = 'root', \
         MASTER_USE_GTID = slave_pos, MASTER_CONNECT_RETRY = 1; \
         START SLAVE",
        link.port()
    ));
    let replicas = "SELECT variable_value FROM information_schema.global_status \
                    WHERE variable_name = 'Rpl_semi_sync_master_clients'";
    wait_for_value(primary, replicas, "1");
    replica
}

fn wait_for_value(server: &DatabaseServer, query: &str, value: &str) {
    wait_for(&format!("{value} from {query}"), || {
        (server.sql(query).trim() == value).then_some(())
    });
}
