-- The tables that format 2 adds. src/migration.rs lists what it changes in the others.

-- Merchant codes. Each item's are numbered from 0, in the order in which they are handed out.
CREATE TABLE IF NOT EXISTS rushgate_codes (
    inventory BIGINT NOT NULL,
    item {name} NOT NULL,
    number INTEGER NOT NULL,
    code {name} NOT NULL,
    format INTEGER NOT NULL DEFAULT 2,
    PRIMARY KEY (inventory, item, number),
    UNIQUE (code, inventory)
){clustered};

-- The archived and deleted sales whose changes before a version are still to be pruned.
CREATE TABLE IF NOT EXISTS rushgate_checkpoints (
    id BIGINT NOT NULL PRIMARY KEY,
    version BIGINT NOT NULL,
    last_event_at BIGINT NOT NULL,
    format INTEGER NOT NULL DEFAULT 2,
    UNIQUE (last_event_at, id)
){table};
