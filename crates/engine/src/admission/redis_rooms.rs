//! Waiting rooms in Redis, shared by all nodes.

use std::sync::LazyLock;

use redis::Script;
use rushgate_domain::Moment;
use rushgate_domain::keyring::{Fingerprint, InventoryId};

use super::redis_gate::RedisGate;
use super::room_types::{MAX_PLACES, NewPlace, RoomView};

static LOOK_UP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("room.lua")));
static SWAP: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local left = redis.call('PTTL', KEYS[1]) \
         if left <= 0 or (redis.call('GET', KEYS[2]) or '') ~= ARGV[1] then return 0 end \
         redis.call('SET', KEYS[2], ARGV[2], 'PX', left) return 1",
    )
});

/// The keys of a room's places and of its frontier.
fn keys(redis: &RedisGate, inventory: InventoryId) -> [String; 2] {
    ["places", "frontier"].map(|part| redis.key(format_args!("room:{:x}:{part}", inventory.0)))
}

pub(super) async fn look_up(
    redis: &RedisGate,
    inventory: InventoryId,
    buyer: Fingerprint,
    new_place: Option<NewPlace>,
    now: Moment,
) -> Option<RoomView> {
    let mut call = LOOK_UP.key(&keys(redis, inventory)[..]);
    call.arg(&buyer.0[..]);
    if let Some(place) = new_place {
        call.arg(place.lot)
            .arg(u8::from(place.is_late))
            .arg(place.keep_until.millis() - now.millis())
            .arg(MAX_PLACES);
    }
    let (rank, size, frontier): (i64, _, _) = redis.invoke(&call).await?;
    Some(RoomView {
        rank: rank.try_into().ok(),
        size,
        frontier,
    })
}

pub(super) async fn swap_frontier(
    redis: &RedisGate,
    inventory: InventoryId,
    old: &[u8],
    new: &[u8],
) -> bool {
    let mut call = SWAP.key(&keys(redis, inventory)[..]);
    redis.invoke(call.arg(old).arg(new)).await == Some(true)
}
