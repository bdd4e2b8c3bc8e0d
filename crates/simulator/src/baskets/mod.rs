//! A sale with items, a pool, limits, phases and merchant codes, and a sale that is made and deleted
//! again and again.

mod audit;
mod buyers;
mod ending;
mod operator;

pub use audit::recount;
use rushgate_domain::name::InventoryName;
use rushgate_domain::sale::Sale;
use serde_json::json;

use crate::scenario::HOLD_SECONDS;

pub const PER_BUYER: u32 = 5;
/// The limit on `floor` and `seat` together.
const TICKET_LIMIT: u32 = 3;
const PRESALE_LIMIT: u32 = 2;
const ITEMS: [&str; 3] = ["floor", "seat", "coupon"];
const ACCESS_CODE: &str = "early";

pub fn sale_name() -> InventoryName {
    "sale/baskets".parse().expect("a valid name")
}

pub fn draft_name() -> InventoryName {
    "sale/draft".parse().expect("a valid name")
}

fn sale(hall: u64) -> Sale {
    let sale = json!({
        "per_buyer": PER_BUYER, "hold_seconds": HOLD_SECONDS, "max_lapses": 10_000,
        "pools": {"hall": {"stock": hall}},
        "items": {
            "floor": {"pools": ["hall"]},
            "seat": {"stock": 6, "pools": ["hall"]},
            "coupon": {"codes": true},
        },
        "limits": [{"items": ["floor", "seat"], "max": TICKET_LIMIT}],
        "phases": [
            {"name": "presale", "stock": 5, "per_buyer": PRESALE_LIMIT, "requires": {"access_codes": [ACCESS_CODE]}},
            {"name": "public"},
        ],
    });
    serde_json::from_value(sale).expect("a valid sale")
}
