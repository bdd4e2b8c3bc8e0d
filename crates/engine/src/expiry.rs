//! Ending overdue holds. Any node does it for any inventory, except just after an outage.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rushgate_domain::command::Command;
use rushgate_domain::inventory::MOST_EXPIRIES;
use rushgate_domain::{Moment, Refusal};
use rushgate_store::pulse::Pulse;
use rushgate_store::{Result, Session};

use crate::Engine;
use crate::slot::Slot;

const HEARTBEAT_MILLIS: i64 = 2000;
/// A gap in the heartbeat this long means that no node could take a confirmation.
const OUTAGE_MILLIS: i64 = 6000;
const GRACE_SECONDS: u32 = 60;
/// How many holds a node ends at once, over all inventories. It keeps every transaction short.
pub(crate) const AT_ONCE: usize = 2 * MOST_EXPIRIES;

pub(crate) async fn on_pulse(
    engine: &Arc<Engine>,
    session: &mut Session,
    pulse: &Pulse,
) -> Result<()> {
    let (now, grace_until) = (pulse.now, keep_heartbeat(session, pulse).await?);
    let overdue = pulse
        .next_expiry
        .map_or(-1, |deadline| now.millis() - deadline.millis());
    engine
        .metrics
        .expiry_lag
        .set(overdue.max(0) as f64 / 1000.0);
    if overdue < 0 || now < grace_until {
        return Ok(());
    }
    for name in session.overdue(now).await? {
        let (engine, slot) = (engine.clone(), engine.slot(&name, engine.clock.tick()));
        if !slot.is_expiring.swap(true, Relaxed) {
            tokio::spawn(async move {
                while let Ok(true) = end_holds(&engine, &slot, now).await {}
                slot.is_expiring.store(false, Relaxed);
            });
        }
    }
    Ok(())
}

/// Returns the time before which no hold may expire.
async fn keep_heartbeat(session: &mut Session, pulse: &Pulse) -> Result<Moment> {
    let gap = pulse.now.millis() - pulse.heartbeat.millis();
    let mut grace_until = pulse.grace_until;
    if gap > OUTAGE_MILLIS && pulse.next_expiry.is_some() {
        grace_until = pulse.now.plus_seconds(GRACE_SECONDS);
        tracing::warn!(seconds = gap / 1000, until = %grace_until, "after an outage, holds wait for confirmations");
    }
    if gap.abs() > HEARTBEAT_MILLIS {
        session
            .beat(pulse.heartbeat, pulse.now, grace_until)
            .await?;
    }
    Ok(grace_until)
}

/// Ends one batch of the holds that were overdue at `cutoff`, and says whether more remain.
async fn end_holds(
    engine: &Arc<Engine>,
    slot: &Arc<Slot>,
    cutoff: Moment,
) -> Result<bool, Refusal> {
    engine.freshen(slot).await?;
    let due = slot.inventory.read().due(cutoff).count();
    let _share = engine.expiring.acquire_many(due as u32).await;
    let before = slot.inventory.read().version;
    engine.command(slot, Command::Expire(cutoff)).await?;
    let inventory = slot.inventory.read();
    Ok(inventory.version != before && inventory.due(cutoff).next().is_some())
}
