//! URLs, logins and certificates.

use rushgate_lock::{Error, Locks};
use rushgate_testkit::certificates::Certificates;
use rushgate_testkit::cluster::RedisCluster;
use rushgate_testkit::process::free_port;
use rushgate_testkit::redis::{RedisConfig, RedisServer};
use rushgate_testkit::sentinel::SentinelGroup;

use crate::observe::*;
use crate::site::{self, Site, secured};

#[tokio::test]
async fn a_bad_url_is_refused_with_its_cause_and_without_its_password() {
    let cases = [
        ("", "three or more"),
        (
            "redis://:secret@127.0.0.1:1 redis://127.0.0.1:2",
            "three or more",
        ),
        (
            "redis://127.0.0.1:1 redis://127.0.0.1:2 redis://:secret@127.0.0.1:1",
            "named twice",
        ),
        (
            "redis://127.0.0.1:1 redis://127.0.0.1:2 redis+cluster://127.0.0.1:3",
            "the only one",
        ),
        ("127.0.0.1:1", "must start with"),
        ("http://:secret@127.0.0.1:1", "must start with"),
        ("redis://", "host[:port]"),
        ("redis://:secret@127.0.0.1:99999", "host[:port]"),
        (
            "redis://:secret@127.0.0.1:1/first",
            "number for the database",
        ),
        ("redis://:secret/x@127.0.0.1:1", "%2F"),
        ("redis://:secret#x@127.0.0.1:1", "%23"),
        ("redis://127.0.0.1:1?password=secret", "options"),
        ("redis://127.0.0.1:1,127.0.0.1:2", "its own URL"),
        ("redis+sentinel://:secret@127.0.0.1:1", "name the master"),
        (
            "redis+sentinel://127.0.0.1:1/main?password=secret",
            "sentinel_password",
        ),
        ("redis+cluster://:secret@127.0.0.1:1/2", "database 0"),
    ];
    for (urls, cause) in cases {
        let outcome = Locks::redis(&urls.split_whitespace().collect::<Vec<_>>()).await;
        let Err(Error::Invalid(message)) = outcome else {
            panic!("{urls}: {outcome:?}")
        };
        assert!(
            message.contains(cause) && !message.contains("secret"),
            "{urls}: {message}"
        );
    }
    for url in [
        "oracle://root:secret@127.0.0.1",
        "mysql://root:secret@127.0.0.1:x/db",
        "sqlite::memory:",
        "sqlite:",
    ] {
        let Err(Error::Invalid(message)) = Locks::database(url).await else {
            panic!("{url}")
        };
        assert!(
            message.contains("database URL") && !message.contains("secret"),
            "{message}"
        );
    }
}

#[tokio::test]
async fn a_server_that_is_down_is_named_without_its_password() {
    let address = format!("127.0.0.1:{}", free_port());
    let forms = [
        ("redis", ""),
        ("redis+sentinel", "/main"),
        ("redis+cluster", ""),
        ("mysql", "/db"),
        ("postgres", "/db"),
    ];
    for (scheme, path) in forms {
        let outcome = Site::at([format!("{scheme}://user:secret@{address}{path}")])
            .connect()
            .await;
        assert!(!format!("{outcome:?}").contains("secret"));
        assert_unreachable(outcome, &address);
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_login_and_a_database_number_are_used_and_a_wrong_login_is_named() {
    let user = "user locker on >p@ss/word ~* &rushgate-lock:* +@all -@dangerous";
    let config = RedisConfig {
        password: Some("admin".into()),
        ..RedisConfig::default()
    };
    let server = RedisServer::start_with(&config.with(user));
    let connect = async |login: &str| {
        Site::at([format!("redis://{login}{}/3", server.address())])
            .connect()
            .await
    };
    let locks = connect("locker:p%40ss%2Fword@").await.unwrap();
    let _guard = locks.acquire("name").await.unwrap();
    assert_eq!(server.cli(&["-n", "3", "EXISTS", "name"]), "1");
    assert!(locks.status("name").await.unwrap().holder.is_some());
    assert_unreachable(connect("").await, "needs a password");
    assert_unreachable(connect(":wrong@").await, "refused the user or password");
}

#[tokio::test]
#[ignore = "needs Redis and OpenSSL"]
async fn tls_checks_the_server_and_shows_a_client_certificate() {
    let (config, authority) = secured();
    let server = RedisServer::start_with(&config.with("tls-auth-clients yes"));
    let read = |path| std::fs::read(path).unwrap();
    let tls = config.tls.as_ref().unwrap();
    let connect = async |options| Locks::redis_with(&[server.url()], options).await;
    let trusting = site::unguarded().root_certificates(authority);
    assert_unreachable(connect(trusting.clone()).await, &server.address());

    let known = trusting.client_certificate(read(tls.certificate()), read(tls.key()));
    assert!(
        connect(known.clone())
            .await
            .unwrap()
            .acquire("name")
            .await
            .is_ok()
    );
    let stranger = read(Certificates::generate().authority());
    assert_unreachable(
        connect(known.clone().root_certificates(stranger)).await,
        "certificate",
    );
    assert!(matches!(
        connect(known.root_certificates("nonsense")).await,
        Err(Error::Invalid(_))
    ));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_url_of_the_wrong_kind_for_its_server_says_which_kind_to_use() {
    let first_host = |site: Site| site.urls[0].split(['/', ',']).nth(2).unwrap().to_owned();
    let (sentinel, member) = (first_host(site::sentinel()), first_host(site::cluster()));
    let plain = RedisServer::start();
    let cases = [
        (format!("redis://{sentinel}"), "use redis+sentinel://"),
        (format!("redis://{member}"), "use redis+cluster://"),
        (
            format!("redis+sentinel://{sentinel}/unknown"),
            "No such master",
        ),
        (
            format!("redis+cluster://{}", plain.address()),
            "cluster support disabled",
        ),
    ];
    for (url, cause) in cases {
        let message = Site::at([url]).connect().await.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
#[ignore = "needs Redis and OpenSSL"]
async fn servers_that_announce_addresses_may_have_a_certificate_for_a_host_name_alone() {
    let tls = Certificates::generate_for("DNS:localhost");
    let trusting = site::unguarded().root_certificates(std::fs::read(tls.authority()).unwrap());
    let config = RedisConfig {
        tls: Some(tls),
        ..RedisConfig::default()
    };
    let (cluster, group) = (
        RedisCluster::start_with(&config),
        SentinelGroup::start_with(&config),
    );
    for by_address in [cluster.url(), group.url()] {
        let by_name = by_address.replace("127.0.0.1", "localhost");
        let named = trusting.clone().server_name("localhost");
        for (url, options) in [(&by_name, trusting.clone()), (&by_address, named)] {
            let locks = Locks::redis_with(&[url], options).await.unwrap();
            let guards = locks
                .acquire_all_within(["a", "b", "c"], ENDLESS)
                .await
                .unwrap();
            assert!(locks.status("a").await.unwrap().holder.is_some());
            guards.release().await.unwrap();
        }
        assert_unreachable(
            Locks::redis_with(&[by_address], trusting.clone()).await,
            "server_name",
        );
        let wrong = trusting.clone().server_name("other.example");
        assert_unreachable(
            Locks::redis_with(&[by_name], wrong).await,
            "not valid for name",
        );
    }
}
