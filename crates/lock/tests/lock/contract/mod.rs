//! What every backend promises.

mod exclusion;
mod leases;
mod network;
mod processes;
mod waiting;

use rushgate_testkit::database::Brand;
use rushgate_testkit::redis::Build;

use crate::site;

macro_rules! tests {
    ($needs:tt $site:expr, $($file:ident::$test:ident,)*) => {
        $(test!($needs $site, $file::$test);)*
    };
}

macro_rules! test {
    ([$($needs:literal)?] $site:expr, $file:ident::$test:ident) => {
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        $(#[ignore = $needs])?
        async fn $test() {
            crate::second_process::obey().await;
            $file::$test($site).await;
        }
    };
}

macro_rules! within_a_process {
    ($needs:tt $site:expr) => {
        tests! { $needs $site,
            exclusion::racing_clients_lose_no_update_and_tokens_rise,
            exclusion::one_release_frees_the_lock_and_a_drop_does_so_before_the_next_try,
            exclusion::names_are_text_and_compare_as_bytes,
            exclusion::an_owner_may_enter_again_and_nobody_else,
            exclusion::several_names_in_opposite_orders_do_not_deadlock,
            exclusion::an_acquire_dropped_at_any_await_leaves_the_lock_free,
            exclusion::a_release_dropped_at_any_await_frees_the_lock,
            exclusion::a_panic_of_the_holder_frees_the_lock,
            leases::a_lease_is_renewed_unless_it_is_fixed,
            leases::a_late_release_reports_the_loss_and_spares_the_next_holder,
            leases::a_broken_lock_is_lost_and_frees_when_its_lease_ends,
            leases::work_is_cancelled_when_the_lock_is_lost,
            leases::a_wait_longer_than_the_lease_ends_in_a_full_lease,
            waiting::waiters_are_served_in_order_of_arrival,
            waiting::a_waiter_that_gives_up_is_told_busy_and_delays_nobody,
            waiting::a_greedy_client_does_not_starve_another,
        }
    };
}

macro_rules! backends {
    ($($backend:ident: $needs:tt $site:expr;)*) => {$(
        mod $backend {
            use super::*;
            within_a_process!($needs $site);
            tests! { $needs $site,
                processes::a_killed_holder_keeps_the_lock_only_until_its_lease_ends,
                processes::a_frozen_holder_wakes_to_its_loss_and_its_token_is_refused,
            }
        }
    )*};
}

macro_rules! behind_a_proxy {
    ($($backend:ident: $needs:tt $site:expr;)*) => {$(
        mod $backend {
            use super::*;
            tests! { $needs $site,
                network::an_acquire_whose_reply_is_lost_is_held_once,
                network::a_release_that_is_sent_again_spares_the_next_holder,
                network::a_release_during_an_outage_takes_effect_afterwards,
                network::an_outage_shorter_than_the_lease_keeps_the_lock,
                network::a_holder_that_is_cut_off_is_told_before_its_lease_ends,
                network::busy_unreachable_and_lost_are_different_errors,
            }
        }
    )*};
}

mod memory {
    use super::*;
    within_a_process!([] site::memory());
}

backends! {
    redis: ["needs Redis"] site::redis(Build::System);
    redis6: ["needs Redis 6.2"] site::redis(Build::Redis6);
    redis8: ["needs Redis 8"] site::redis(Build::Redis8);
    valkey: ["needs Valkey"] site::redis(Build::Valkey);
    without_info: ["needs Redis"] site::redis_without_info();
    tls: ["needs Redis and OpenSSL"] site::redis_tls();
    sentinel: ["needs Redis"] site::sentinel();
    cluster: ["needs Redis"] site::cluster();
    quorum: ["needs Redis"] site::quorum();
    sqlite: [] site::sqlite();
    mariadb: ["needs MariaDB"] site::database(Brand::MariaDb);
    mysql: ["needs MySQL"] site::database(Brand::MySql);
    postgres: ["needs PostgreSQL"] site::database(Brand::Postgres);
    session_pooler: ["needs PostgreSQL and PgBouncer"] site::pgbouncer("session");
    transaction_pooler: ["needs PostgreSQL and PgBouncer"] site::pgbouncer("transaction");
}

behind_a_proxy! {
    proxied_redis: ["needs Redis"] site::redis(Build::System);
    proxied_quorum: ["needs Redis"] site::quorum();
    proxied_mariadb: ["needs MariaDB"] site::database(Brand::MariaDb);
    proxied_postgres: ["needs PostgreSQL"] site::database(Brand::Postgres);
}
