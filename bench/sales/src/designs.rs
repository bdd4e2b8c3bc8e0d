//! The usual designs, on the same libraries and allocator as the product, so that only the design
//! differs. Each uses prepared statements, a pool that does not ping, and one multiplexed Redis
//! connection.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, LazyLock, Mutex};

use anyhow::Result;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::serve::ListenerExt;
use axum::{Json, Router, routing};
use jsonwebtoken::{DecodingKey, Validation};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Script};
use rushgate_testkit::node::JWT_SECRET;
use serde::{Deserialize, Serialize};
use sqlx::mysql::MySqlPoolOptions;
use sqlx::{MySqlPool, QueryBuilder};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Design {
    /// Checks the token and answers: the ceiling.
    Empty,
    /// Reads the sale, locks the buyer in Redis, then counts, inserts and decrements in a transaction.
    BuyerLock,
    /// The same transaction, under one lock for the sale.
    SaleLock,
    /// No Redis: a unique key and a guarded decrement.
    RowLock,
    /// A script admits and queues, and the answer goes out before anything is stored.
    StreamBatch,
}

pub const SCHEMA: &str = "
    CREATE TABLE sales (id VARBINARY(64) PRIMARY KEY, stock BIGINT NOT NULL);
    CREATE TABLE orders (id BIGINT PRIMARY KEY AUTO_INCREMENT, sale VARBINARY(64) NOT NULL,
        buyer VARBINARY(255) NOT NULL, UNIQUE (sale, buyer));";
pub const STOCK: u64 = 1_000_000_000;

static UNLOCK: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 0",
    )
});
static ADMIT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('SCARD', KEYS[1]) >= tonumber(ARGV[3]) or redis.call('SADD', KEYS[1], ARGV[2]) == 0 \
         then return 0 end redis.call('XADD', KEYS[2], '*', 'sale', ARGV[1], 'buyer', ARGV[2]) return 1",
    )
});

struct Shop {
    design: Design,
    key: DecodingKey,
    validation: Validation,
    pool: MySqlPool,
    redis: MultiplexedConnection,
    /// Waiters for a sale's lock queue inside the process, which beats polling Redis.
    lines: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
}

#[derive(Serialize)]
struct Order {
    id: u64,
    buyer: String,
    status: &'static str,
}

pub async fn serve(design: Design, listen: SocketAddr, database: &str, redis: &str) -> Result<()> {
    let pool = MySqlPoolOptions::new()
        .max_connections(16)
        .test_before_acquire(false)
        .connect(database)
        .await?;
    let client = redis::Client::open(redis)?;
    let tcp = redis::io::tcp::TcpSettings::default().set_nodelay(true);
    let client = redis::Client::open(client.get_connection_info().clone().set_tcp_settings(tcp))?;
    let patient = AsyncConnectionConfig::new().set_response_timeout(None);
    let connect = || client.get_multiplexed_async_connection_with_config(&patient);
    if design == Design::StreamBatch {
        tokio::spawn(store_stream(pool.clone(), connect().await?));
    }
    let (key, validation) = (
        DecodingKey::from_secret(JWT_SECRET.as_bytes())?,
        Validation::default(),
    );
    let shop = Arc::new(Shop {
        design,
        key,
        validation,
        pool,
        redis: connect().await?,
        lines: Mutex::default(),
    });
    let router = Router::new()
        .route("/v1/sales/{id}/orders", routing::post(order))
        .with_state(shop);
    let listener = tokio::net::TcpListener::bind(listen)
        .await?
        .tap_io(|stream| _ = stream.set_nodelay(true));
    println!("listening");
    Ok(axum::serve(listener, router).await?)
}

async fn order(
    State(shop): State<Arc<Shop>>,
    Path(sale): Path<String>,
    headers: HeaderMap,
) -> Result<(StatusCode, Json<Order>), StatusCode> {
    let token = headers
        .get("authorization")
        .and_then(|header| header.as_bytes().strip_prefix(b"Bearer "));
    let claims = token
        .and_then(|token| jsonwebtoken::decode::<Claims>(token, &shop.key, &shop.validation).ok());
    let buyer = claims.ok_or(StatusCode::UNAUTHORIZED)?.claims.sub;
    let id = shop
        .sell(&sale, &buyer)
        .await
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok((
        StatusCode::CREATED,
        Json(Order {
            id: id.ok_or(StatusCode::CONFLICT)?,
            buyer,
            status: "confirmed",
        }),
    ))
}

impl Shop {
    async fn sell(&self, sale: &str, buyer: &str) -> Result<Option<u64>> {
        match self.design {
            Design::Empty => Ok(Some(0)),
            Design::RowLock => self.transact(sale, buyer, false).await,
            Design::BuyerLock if self.has_stock(sale).await? => {
                self.locked(format!("lock:{sale}:{buyer}"), sale, buyer)
                    .await
            }
            Design::SaleLock if self.has_stock(sale).await? => {
                let line = self
                    .lines
                    .lock()
                    .expect("nothing panics under it")
                    .entry(sale.into())
                    .or_default()
                    .clone();
                let _first_in_line = line.lock().await;
                self.locked(format!("lock:{sale}"), sale, buyer).await
            }
            Design::BuyerLock | Design::SaleLock => Ok(None),
            Design::StreamBatch => {
                let mut call = ADMIT.key(format!("buyers:{sale}"));
                let admitted: bool = call
                    .key("orders")
                    .arg(sale)
                    .arg(buyer)
                    .arg(STOCK)
                    .invoke_async(&mut self.redis.clone())
                    .await?;
                Ok(admitted.then(rand::random))
            }
        }
    }

    async fn has_stock(&self, sale: &str) -> Result<bool> {
        let stock: i64 = sqlx::query_scalar("SELECT stock FROM sales WHERE id = ?")
            .bind(sale)
            .fetch_one(&self.pool)
            .await?;
        Ok(stock > 0)
    }

    async fn locked(&self, lock: String, sale: &str, buyer: &str) -> Result<Option<u64>> {
        let (mut redis, owner) = (self.redis.clone(), rand::random::<u64>());
        if !redis::cmd("SET")
            .arg(&lock)
            .arg(owner)
            .arg(&["NX", "PX", "10000"])
            .query_async::<bool>(&mut redis)
            .await?
        {
            return Ok(None);
        }
        let outcome = self.transact(sale, buyer, true).await;
        UNLOCK
            .key(&lock)
            .arg(owner)
            .invoke_async::<()>(&mut redis)
            .await?;
        outcome
    }

    /// The decrement comes last, so that the sale's row is locked for as short a time as can be.
    async fn transact(&self, sale: &str, buyer: &str, count_first: bool) -> Result<Option<u64>> {
        let mut transaction = self.pool.begin().await?;
        let count = sqlx::query_scalar::<_, i64>(
            "SELECT COUNT(*) FROM orders WHERE sale = ? AND buyer = ?",
        );
        if count_first
            && count
                .bind(sale)
                .bind(buyer)
                .fetch_one(&mut *transaction)
                .await?
                > 0
        {
            return Ok(None);
        }
        let insert = sqlx::query("INSERT INTO orders (sale, buyer) VALUES (?, ?)")
            .bind(sale)
            .bind(buyer);
        let id = insert.execute(&mut *transaction).await?.last_insert_id();
        let decrement =
            sqlx::query("UPDATE sales SET stock = stock - 1 WHERE id = ? AND stock > 0").bind(sale);
        if decrement.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(None);
        }
        transaction.commit().await?;
        Ok(Some(id))
    }
}

/// Moves the stream into the database, up to 500 orders a transaction.
async fn store_stream(pool: MySqlPool, mut redis: MultiplexedConnection) -> Result<()> {
    type Entries = Vec<(String, Vec<(String, [String; 4])>)>;
    let mut last = "0".to_owned();
    loop {
        let mut read = redis::cmd("XREAD");
        let streams: Entries = read
            .arg(&["COUNT", "500", "BLOCK", "0", "STREAMS", "orders", &last])
            .query_async(&mut redis)
            .await?;
        for (_, entries) in streams {
            let mut insert = QueryBuilder::new("INSERT INTO orders (sale, buyer) ");
            insert.push_values(&entries, |mut row, (_, [_, sale, _, buyer])| {
                _ = row.push_bind(sale).push_bind(buyer)
            });
            let mut transaction = pool.begin().await?;
            insert.build().execute(&mut *transaction).await?;
            for orders in entries.chunk_by(|one, other| one.1[1] == other.1[1]) {
                let decrement = sqlx::query("UPDATE sales SET stock = stock - ? WHERE id = ?");
                decrement
                    .bind(orders.len() as u64)
                    .bind(&orders[0].1[1])
                    .execute(&mut *transaction)
                    .await?;
            }
            transaction.commit().await?;
            last = entries[entries.len() - 1].0.clone();
        }
    }
}
