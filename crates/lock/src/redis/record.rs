//! A key in which clients record when they first saw a server as it is now, for servers whose
//! uptime does not tell.
//!
//! The key can come back from a snapshot or from another master, so it names the process and the
//! promotion that it is about. Without `INFO` there is no run id to name a process by. Two things
//! that do not outlive a process stand in for it: a script in its cache, and the address of its
//! Lua interpreter. (Redis 6.2 can save the cache, and a host may not randomise addresses.)

use redis::{RedisError, RedisResult, Script, Value, cmd};

use super::info::Info;
use super::keys::SideKeys;
use super::node::Peer;
use super::wire::Wire;

pub(super) struct Record {
    /// The server's time in microseconds, if the record is about the server as it is now.
    pub since: Option<u64>,
    /// Whether there is no record at all, not even an outdated one.
    pub is_missing: bool,
    pub key: Vec<u8>,
    /// The run id, or what stands in for it.
    pub process: String,
    promotion: Option<String>,
    /// The script that shows that a record was written in this process.
    witness: Option<String>,
}

impl Record {
    pub async fn read(
        peer: &Peer,
        wire: &mut Wire,
        info: Option<&Info>,
        promotion: Option<String>,
    ) -> RedisResult<Self> {
        let key = SideKeys::of(peer.own_slot()).record();
        let fields = cmd("HMGET")
            .arg(&key)
            .arg(&["process", "promotion", "since"])
            .take();
        let (process, witness) = match info {
            Some(info) => (info.run_id(), None),
            None => {
                let address = cmd("EVAL").arg("return tostring(redis.call)").arg(0).take();
                let place = format!("{} in {}", key.escape_ascii(), peer.server.login.db());
                (
                    wire.ask(&address).await?,
                    Some(format!("-- {place} is up to date")),
                )
            }
        };
        // The witness is read first because it is written last.
        let is_witnessed = match &witness {
            Some(script) => {
                let exists = cmd("SCRIPT")
                    .arg("EXISTS")
                    .arg(Script::new(script).get_hash())
                    .take();
                wire.ask::<(bool,)>(&exists).await?.0
            }
            None => true,
        };
        let (its_process, its_promotion, since): (Option<String>, Option<String>, Option<u64>) =
            match wire.ask(&fields).await {
                Err(error) if is_key_unavailable(&error) => Default::default(),
                outcome => outcome?,
            };
        let is_current = is_witnessed
            && its_process.as_ref() == Some(&process)
            && (promotion.is_none() || promotion == its_promotion);
        let is_missing = since.is_none();
        Ok(Self {
            since: since.filter(|_| is_current),
            is_missing,
            key,
            process,
            promotion,
            witness,
        })
    }

    /// Clients that race each write a time that is right, so the last may win.
    pub async fn write(&self, wire: &mut Wire, since: u64) -> RedisResult<()> {
        let mut write = cmd("HSET");
        write
            .arg(&self.key)
            .arg("process")
            .arg(&self.process)
            .arg("since")
            .arg(since);
        write
            .arg("promotion")
            .arg(self.promotion.as_deref().unwrap_or_default());
        match wire.ask::<Value>(&write).await {
            Err(error) if is_key_unavailable(&error) => return Ok(()),
            outcome => outcome?,
        };
        if let Some(script) = &self.witness {
            wire.ask::<Value>(cmd("SCRIPT").arg("LOAD").arg(script))
                .await?;
        }
        Ok(())
    }
}

/// The server is full, or the key's slot is being moved. The connection must open all the same, to
/// renew and release, and it is always safe to do without the record.
fn is_key_unavailable(error: &RedisError) -> bool {
    matches!(error.code(), Some("OOM" | "ASK" | "MOVED" | "TRYAGAIN"))
}
