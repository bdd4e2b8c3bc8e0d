//! The limit on wrong access codes. A right code costs no call to Redis: each node learns a buyer's
//! total when it reports a wrong one.

use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use redis::Script;
use rushgate_domain::keyring::{Fingerprint, InventoryId};
use rushgate_domain::{Code, Moment, Refusal};

use super::redis_gate::RedisGate;

const MAX_WRONG_CODES: u32 = 10;
const WINDOW_MILLIS: i64 = 600_000;
/// While this many buyers have sent a wrong code, nobody else may try one, so that memory stays bounded.
const MAX_GUESSERS: usize = 1_000_000;
/// A buyer's next guess waits for the report of their last, but no longer than this.
const REPORT_SECONDS: u32 = 2;

static REPORT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local count = redis.call('INCR', KEYS[1]) \
         if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end \
         return {count, redis.call('PTTL', KEYS[1])}",
    )
});

struct Tally {
    wrong: u32,
    window_ends: Moment,
    reporting_until: Moment,
}

pub(crate) struct Guesses {
    redis: Arc<RedisGate>,
    tallies: Mutex<HashMap<(InventoryId, Fingerprint), Tally>>,
}

fn slow_down(until: Moment, now: Moment) -> Refusal {
    let seconds = ((until.millis() - now.millis()) as u64).div_ceil(1000);
    Code::SlowDown
        .because("too many wrong access codes")
        .retry_after(seconds as u32)
}

impl Guesses {
    pub fn new(redis: Arc<RedisGate>) -> Self {
        Self {
            redis,
            tallies: Mutex::default(),
        }
    }

    /// Counts a code if it is wrong. A buyer who is past the limit is refused whether it is or not.
    pub async fn judge(
        &self,
        sale: InventoryId,
        buyer: Fingerprint,
        is_right: bool,
        now: Moment,
    ) -> Result<(), Refusal> {
        self.judge_here((sale, buyer), is_right, now)?;
        if is_right {
            return Ok(());
        }
        let mut call = REPORT.key(self.redis.key(format_args!(
            "guesses:{:x}:{}",
            sale.0,
            hex::encode(buyer.0)
        )));
        let on_all_nodes: Option<(u32, i64)> = self.redis.invoke(call.arg(WINDOW_MILLIS)).await;
        if let Some(tally) = self.tallies.lock().get_mut(&(sale, buyer)) {
            tally.reporting_until = Moment::default();
            if let Some((wrong, millis_left)) =
                on_all_nodes.filter(|(wrong, _)| *wrong >= tally.wrong)
            {
                tally.wrong = wrong;
                tally.window_ends = Moment::from_millis(now.millis() + millis_left);
            }
        }
        Ok(())
    }

    fn judge_here(
        &self,
        guesser: (InventoryId, Fingerprint),
        is_right: bool,
        now: Moment,
    ) -> Result<(), Refusal> {
        let mut tallies = self.tallies.lock();
        let mut wrong = 0;
        let mut window_ends = Moment::from_millis(now.millis() + WINDOW_MILLIS);
        match tallies
            .get(&guesser)
            .filter(|tally| now < tally.window_ends)
        {
            Some(tally) if tally.wrong >= MAX_WRONG_CODES => {
                return Err(slow_down(tally.window_ends, now));
            }
            Some(tally) if now < tally.reporting_until => {
                return Err(
                    Code::SlowDown.because("this buyer's last access code is still being checked")
                );
            }
            Some(tally) => {
                wrong = tally.wrong;
                window_ends = tally.window_ends;
            }
            None if tallies.len() >= MAX_GUESSERS => {
                return Err(slow_down(now.plus_seconds(60), now));
            }
            None => {}
        }
        if !is_right {
            let reporting_until = now.plus_seconds(REPORT_SECONDS);
            tallies.insert(
                guesser,
                Tally {
                    wrong: wrong + 1,
                    window_ends,
                    reporting_until,
                },
            );
        }
        Ok(())
    }

    pub fn sweep(&self, now: Moment) {
        self.tallies
            .lock()
            .retain(|_, tally| now < tally.window_ends);
    }
}
