//! The product through its binary: real nodes, real databases, real Redis.

mod bad_input;
mod busy;
mod commands;
mod connections;
mod database_clock;
mod database_settings;
mod events;
mod failover;
mod faults;
mod gate;
mod identity;
mod import;
mod journeys;
mod life;
mod logs;
mod mistakes;
mod overload;
mod reordering;
mod selling;
mod stores;
mod support;
mod train_edits;
mod trains;
mod webhooks;
