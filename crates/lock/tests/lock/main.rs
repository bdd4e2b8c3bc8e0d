//! The lock's tests, against real servers. `contract` runs on every backend.

mod connecting;
mod contract;
mod eviction;
mod failover;
mod foreign;
mod handles;
mod link;
mod observe;
mod one_redis;
mod queue;
mod quorum;
mod replicas;
mod restarts;
mod runtimes;
mod second_process;
mod site;
mod table;
mod verdicts;
