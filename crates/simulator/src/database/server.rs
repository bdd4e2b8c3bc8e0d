//! The primary server: its transactions, its row locks and its synchronous standby.

use std::collections::BTreeMap;
use std::time::Duration;

use rushgate_domain::keyring::InventoryId;
use rushgate_store::WriteRequest;
use tokio::time::Instant;

use super::tables::Tables;

/// The server ends a transaction whose node is silent for this long.
const IDLE_TRANSACTION_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TransactionId(u64);

struct Transaction {
    rows: Vec<InventoryId>,
    shares_catalog: bool,
    /// Absent if it never times out.
    expires_at: Option<Instant>,
    /// A commit that waits for the standby. It keeps its locks, and nobody can see it yet.
    waiting_commit: Option<WriteRequest>,
}

pub struct Server {
    /// What the primary shows.
    pub tables: Tables,
    /// What the standby has, while it is cut off. Otherwise it has the same as the primary.
    cut_off_standby: Option<Tables>,
    transactions: BTreeMap<TransactionId, Transaction>,
    last_transaction: u64,
    /// Changes when every connection is lost.
    pub incarnation: u64,
    pub is_read_only: bool,
    pub is_down: bool,
}

impl Server {
    pub fn new() -> Self {
        Self {
            tables: Tables::new(),
            cut_off_standby: None,
            transactions: BTreeMap::new(),
            last_transaction: 0,
            incarnation: 0,
            is_read_only: false,
            is_down: false,
        }
    }

    /// What would survive a failover.
    pub fn durable(&self) -> &Tables {
        self.cut_off_standby.as_ref().unwrap_or(&self.tables)
    }

    pub fn is_standby_cut_off(&self) -> bool {
        self.cut_off_standby.is_some()
    }

    fn end_idle_transactions(&mut self) {
        let now = Instant::now();
        self.transactions
            .retain(|_, transaction| transaction.expires_at.is_none_or(|time| time > now));
    }

    pub fn is_locked(&mut self, id: InventoryId) -> bool {
        self.end_idle_transactions();
        self.transactions
            .values()
            .any(|transaction| transaction.rows.contains(&id))
    }

    pub fn is_catalog_shared(&mut self) -> bool {
        self.end_idle_transactions();
        self.transactions
            .values()
            .any(|transaction| transaction.shares_catalog)
    }

    /// Begins a transaction that holds these rows, unless another holds one of them.
    pub fn try_begin(
        &mut self,
        rows: &[InventoryId],
        shares_catalog: bool,
    ) -> Option<TransactionId> {
        if rows.iter().any(|id| self.is_locked(*id)) {
            return None;
        }
        self.last_transaction += 1;
        let id = TransactionId(self.last_transaction);
        let transaction = Transaction {
            rows: rows.to_vec(),
            shares_catalog,
            expires_at: Some(Instant::now() + IDLE_TRANSACTION_TIMEOUT),
            waiting_commit: None,
        };
        self.transactions.insert(id, transaction);
        Some(id)
    }

    /// Takes note of a statement in a transaction, and says whether the transaction is still open.
    pub fn touch(&mut self, id: TransactionId) -> bool {
        self.end_idle_transactions();
        let transaction = self.transactions.get_mut(&id);
        transaction
            .map(|transaction| {
                transaction.expires_at = Some(Instant::now() + IDLE_TRANSACTION_TIMEOUT)
            })
            .is_some()
    }

    /// Keeps a transaction open for as long as its owner likes, as an operator's is.
    pub fn keep_open(&mut self, id: TransactionId) {
        self.transactions
            .get_mut(&id)
            .expect("it is open")
            .expires_at = None;
    }

    /// A commit that is waiting cannot be taken back.
    pub fn roll_back(&mut self, id: TransactionId) {
        if !self.is_commit_waiting(id) {
            self.transactions.remove(&id);
        }
    }

    pub fn commit(&mut self, id: TransactionId, request: WriteRequest) {
        if self.is_standby_cut_off() {
            self.keep_open(id);
            self.transactions
                .get_mut(&id)
                .expect("it is open")
                .waiting_commit = Some(request);
        } else {
            self.tables.apply(&request);
            self.transactions.remove(&id);
        }
    }

    pub fn is_commit_waiting(&self, id: TransactionId) -> bool {
        self.transactions
            .get(&id)
            .is_some_and(|transaction| transaction.waiting_commit.is_some())
    }

    fn finish_waiting_commits(&mut self) {
        for (_, transaction) in self
            .transactions
            .extract_if(.., |_, transaction| transaction.waiting_commit.is_some())
        {
            self.tables
                .apply(&transaction.waiting_commit.expect("it is waiting"));
        }
    }

    pub fn cut_off_standby(&mut self) {
        self.cut_off_standby
            .get_or_insert_with(|| self.tables.clone());
    }

    pub fn reconnect_standby(&mut self) {
        self.finish_waiting_commits();
        self.cut_off_standby = None;
    }

    /// Recovery shows the commits that were waiting, although the standby still lacks them.
    pub fn restart(&mut self) {
        self.finish_waiting_commits();
        self.transactions.clear();
        self.incarnation += 1;
    }

    /// Puts other contents in the primary's place, and returns what it had.
    pub fn replace(&mut self, tables: Tables) -> Tables {
        self.cut_off_standby = None;
        self.transactions.clear();
        self.incarnation += 1;
        std::mem::replace(&mut self.tables, tables)
    }
}
