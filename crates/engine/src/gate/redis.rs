//! The gate's sets in Redis, shared by all nodes.
//!
//! Tokens live in generations: one sorted set for each two seconds, holding the tokens of every
//! inventory with their pool as the score. A token counts during its own generation and the next, so a
//! dead node's tokens lapse within four seconds without any clean-up. Its holder's next token is in
//! another generation, so a late release cannot free it.

use std::sync::LazyLock;

use redis::Script;
use rushgate_domain::Moment;
use rushgate_domain::keyring::{Fingerprint, InventoryId};
use rushgate_lock::{Error, RedisLink};

use super::room::{Entry, ROOM_SIZE, Standing};
use super::{CLAIMS_PER_SCRIPT, Claim, Verdict};

const GENERATION_MILLIS: i64 = 2000;

static TAKE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("take.lua")));
static ROOM: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("room.lua")));
static RELEASE: LazyLock<Script> =
    LazyLock::new(|| Script::new("return redis.call('ZREM', KEYS[1], unpack(ARGV))"));
/// It writes, so that a full or read-only Redis does not pass for a working one.
static PROBE: LazyLock<Script> =
    LazyLock::new(|| Script::new("return redis.call('SET', KEYS[1], '', 'PX', 1000)"));
static SWAP: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local left = redis.call('PTTL', KEYS[1]) \
         if left <= 0 or (redis.call('GET', KEYS[2]) or '') ~= ARGV[1] then return 0 end \
         redis.call('SET', KEYS[2], ARGV[2], 'PX', left) return 1",
    )
});

pub(super) struct Shared {
    link: RedisLink,
    /// Keeps all the gate's keys on one server of a Cluster or a quorum, so that one script serves
    /// many inventories, and the gate is either up or down.
    tag: String,
    buyer_rate: u32,
}

impl Shared {
    pub fn new(link: RedisLink, prefix: &str, buyer_rate: u32) -> Self {
        Self {
            link,
            tag: format!("{{{prefix}:gate}}"),
            buyer_rate,
        }
    }

    fn tokens(&self, generation: i64) -> String {
        format!("{}:tokens:{generation}", self.tag)
    }

    /// Judges the claims in order, and returns the generation that the granted tokens are in.
    pub async fn take(&self, claims: &[Claim], now: Moment) -> Result<(i64, Vec<Verdict>), Error> {
        let generation = now.millis() / GENERATION_MILLIS;
        let mut verdicts = vec![Verdict::Granted; claims.len()];
        if claims.is_empty() {
            return Ok((generation, verdicts));
        }
        let mut call = TAKE.prepare_invoke();
        // Another node's clock may already be in the next generation.
        for generation in [generation, generation - 1, generation + 1] {
            call.key(self.tokens(generation));
        }
        call.key(format!("{}:rates:{}", self.tag, now.millis() / 1000));
        let mut rules = Vec::with_capacity(claims.len() * 20);
        for claim in claims {
            rules.extend(claim.tokens.to_be_bytes());
            rules.extend((claim.cooldown_seconds as u16).to_be_bytes());
            rules.extend((claim.charge as u16).to_be_bytes());
            rules.extend(claim.buyer.0);
            if claim.cooldown_seconds > 0 {
                call.key(format!(
                    "{}:cooling:{}",
                    self.tag,
                    hex::encode(claim.holder.0)
                ));
            }
        }
        let is_plain = claims
            .iter()
            .all(|claim| claim.cooldown_seconds == 0 && claim.charge == 0);
        let fewest_tokens = claims
            .iter()
            .map(|claim| claim.tokens)
            .min()
            .filter(|_| is_plain);
        call.arg(self.buyer_rate)
            .arg(fewest_tokens.unwrap_or(0))
            .arg(rules);
        for claim in claims {
            call.arg(claim.pool).arg(&claim.holder.0[..]);
        }
        let refused: Vec<i64> = self.link.invoke(self.tag.as_bytes(), &call).await?;
        for [index, reason] in refused.as_chunks().0 {
            let Some(verdict) = verdicts.get_mut(*index as usize) else {
                continue;
            };
            *verdict = match reason {
                -1 => Verdict::TooOften,
                -2 => Verdict::OwnLock,
                -3 => Verdict::NoToken,
                millis => Verdict::CoolingDown {
                    millis: *millis as u32,
                },
            };
        }
        Ok((generation, verdicts))
    }

    pub async fn release(&self, mut tokens: Vec<(i64, Fingerprint)>) -> Result<(), Error> {
        tokens.sort_by_key(|(generation, _)| *generation);
        let generations = tokens.chunk_by(|one, other| one.0 == other.0);
        let calls = generations
            .flat_map(|tokens| tokens.chunks(CLAIMS_PER_SCRIPT))
            .map(|tokens| {
                let mut call = RELEASE.key(self.tokens(tokens[0].0));
                tokens
                    .iter()
                    .for_each(|(_, holder)| _ = call.arg(&holder.0[..]));
                call
            });
        for call in calls.collect::<Vec<_>>() {
            self.link.invoke::<()>(self.tag.as_bytes(), &call).await?;
        }
        Ok(())
    }

    pub async fn probe(&self) -> Result<(), Error> {
        self.link
            .invoke(
                self.tag.as_bytes(),
                &PROBE.key(format!("{}:probe", self.tag)),
            )
            .await
    }

    /// The keys of a room's places and of its frontier.
    fn room(&self, inventory: InventoryId) -> [String; 2] {
        ["places", "frontier"].map(|part| format!("{}:room:{:x}:{part}", self.tag, inventory.0))
    }

    pub async fn look_up(
        &self,
        inventory: InventoryId,
        buyer: Fingerprint,
        entry: Option<Entry>,
        now: Moment,
    ) -> Result<Standing, Error> {
        let mut call = ROOM.key(&self.room(inventory)[..]);
        call.arg(&buyer.0[..]);
        if let Some(Entry {
            lot,
            is_late,
            keep_until,
        }) = entry
        {
            call.arg(lot)
                .arg(u8::from(is_late))
                .arg(keep_until.millis() - now.millis())
                .arg(ROOM_SIZE);
        }
        let (rank, size, frontier): (i64, _, _) =
            self.link.invoke(self.tag.as_bytes(), &call).await?;
        Ok(Standing {
            rank: rank.try_into().ok(),
            size,
            frontier,
        })
    }

    pub async fn swap_frontier(
        &self,
        inventory: InventoryId,
        old: &[u8],
        new: &[u8],
    ) -> Result<bool, Error> {
        let mut call = SWAP.key(&self.room(inventory)[..]);
        self.link
            .invoke(self.tag.as_bytes(), call.arg(old).arg(new))
            .await
    }
}
