//! The definition that every sale with items has in the trial. The nodes get it as JSON, and the checker
//! does its own arithmetic with it.

use serde_json::{Map, Value, json};

pub struct Item {
    pub name: &'static str,
    pub stock: Option<u64>,
    pub pools: &'static [&'static str],
}

pub struct Phase {
    pub name: &'static str,
    /// The years in which it opens and closes.
    pub years: [u32; 2],
    pub stock: Option<u64>,
    pub per_buyer: u64,
    pub audience: Audience,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Everyone,
    /// Those whose token has the claim `"tier": "gold"`.
    Members,
    /// Those who send [`ACCESS_CODE`].
    Invited,
}

pub const SALE_PREFIX: &str = "items-";
pub const ACCESS_CODE: &str = "friends-of-the-band";
/// The item whose stock is its merchant codes.
pub const COUPON: &str = "coupon";
/// The codes are uploaded in this many parts of this size.
pub const PARTS: u64 = 6;
pub const PART_SIZE: u64 = 10;
pub const PER_BUYER: u64 = 7;

pub const POOLS: [(&str, u64); 3] = [("hall", 200), ("balcony", 60), ("extras", 90)];

pub const ITEMS: [Item; 5] = [
    Item {
        name: "standard",
        stock: None,
        pools: &["hall"],
    },
    Item {
        name: "vip",
        stock: Some(25),
        pools: &["hall", "balcony"],
    },
    Item {
        name: "box",
        stock: None,
        pools: &["hall", "balcony"],
    },
    Item {
        name: "parking",
        stock: Some(50),
        pools: &["extras"],
    },
    Item {
        name: COUPON,
        stock: Some(PARTS * PART_SIZE),
        pools: &["extras"],
    },
];

pub const LIMITS: [(&[&str], u64); 3] = [
    (&["standard", "vip", "box"], 5),
    (&["vip", "box"], 2),
    (&["parking", COUPON], 3),
];

/// The last three overlap. The first two must never be used, though they have room for everyone.
pub const PHASES: [Phase; 5] = [
    Phase {
        name: "past",
        years: [2020, 2021],
        stock: None,
        per_buyer: PER_BUYER,
        audience: Audience::Everyone,
    },
    Phase {
        name: "future",
        years: [2090, 2091],
        stock: None,
        per_buyer: PER_BUYER,
        audience: Audience::Everyone,
    },
    Phase {
        name: "members",
        years: [2021, 2080],
        stock: Some(40),
        per_buyer: 3,
        audience: Audience::Members,
    },
    Phase {
        name: "invited",
        years: [2022, 2081],
        stock: Some(30),
        per_buyer: 2,
        audience: Audience::Invited,
    },
    Phase {
        name: "public",
        years: [2023, 2082],
        stock: None,
        per_buyer: 5,
        audience: Audience::Everyone,
    },
];

impl Phase {
    pub fn is_open(&self) -> bool {
        (self.years[0]..self.years[1]).contains(&2050)
    }

    fn definition(&self) -> Value {
        let [opens_at, closes_at] = self.years.map(|year| format!("{year}-01-01T00:00:00Z"));
        let mut phase = json!({"name": self.name, "opens_at": opens_at, "closes_at": closes_at, "per_buyer": self.per_buyer});
        if let Some(stock) = self.stock {
            phase["stock"] = stock.into();
        }
        match self.audience {
            Audience::Everyone => {}
            Audience::Members => phase["requires"] = json!({"claims": {"tier": "gold"}}),
            Audience::Invited => phase["requires"] = json!({"access_codes": [ACCESS_CODE]}),
        }
        phase
    }
}

impl Item {
    fn definition(&self) -> Value {
        match self.stock {
            _ if self.name == COUPON => json!({"pools": self.pools, "codes": true}),
            Some(stock) => json!({"pools": self.pools, "stock": stock}),
            None => json!({"pools": self.pools}),
        }
    }
}

pub fn definition() -> Value {
    let pools = POOLS.map(|(name, stock)| (name.to_owned(), json!({"stock": stock})));
    let items = ITEMS.map(|item| (item.name.to_owned(), item.definition()));
    json!({
        "hold_seconds": 1,
        "per_buyer": PER_BUYER,
        "pools": Map::from_iter(pools),
        "items": Map::from_iter(items),
        "limits": LIMITS.map(|(items, max)| json!({"items": items, "max": max})),
        "phases": PHASES.map(|phase| phase.definition()),
    })
}

pub fn sale_name(number: u64) -> String {
    format!("{SALE_PREFIX}{number}")
}

/// The merchant codes of one part. No other part or sale has any of them.
pub fn codes(sale: &str, part: u64) -> Vec<String> {
    (0..PART_SIZE)
        .map(|at| format!("{sale}/{part}/{at}"))
        .collect()
}
