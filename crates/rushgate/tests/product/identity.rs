//! Keys, tokens and origins.

use std::sync::{Arc, Mutex};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair, RsaPublicKeyComponents,
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use rushgate_testkit::node::{ADMIN_KEY, JWT_SECRET, Node};
use rushgate_testkit::process::wait_for;
use rushgate_trial::api::signed;

use crate::support::*;

const FAR: u64 = 4_000_000_000;

#[test]
fn only_a_sound_token_or_the_right_key_gets_in() {
    let shop = selling(sqlite().nodes(1), json!({"stock": 5, "price": 100}));
    let (api, now) = (shop.on(0), jiff::Timestamp::now().as_second());
    let unsigned = format!(
        "{}.{}.",
        BASE64.encode(r#"{"alg":"none"}"#),
        BASE64.encode(r#"{"sub":"ann","exp":4000000000}"#)
    );
    for (token, cause) in [
        (
            signed(
                &json!({"sub": "ann", "exp": FAR}),
                "another-secret-0123456789abcdef0123",
            ),
            "signature",
        ),
        (
            signed(&json!({"sub": "ann", "exp": now - 2}), JWT_SECRET),
            "expired",
        ),
        (
            signed(
                &json!({"sub": "ann", "exp": FAR, "nbf": now + 600}),
                JWT_SECRET,
            ),
            "not valid yet",
        ),
        (signed(&json!({"sub": "ann"}), JWT_SECRET), "exp"),
        (signed(&json!({"exp": FAR}), JWT_SECRET), "sub"),
        (
            signed(&json!({"sub": "", "exp": FAR}), JWT_SECRET),
            "1 to 255",
        ),
        (unsigned, "token"),
        (ADMIN_KEY[1..].to_owned(), "neither a key"),
        (JWT_SECRET.to_owned(), "neither a key"),
    ] {
        api.bearer(&token)
            .post(ORDERS, json!({}))
            .refused("unauthorized", cause);
    }
    api.post(ORDERS, json!({"misspelt": 1}))
        .refused("unauthorized", "Authorization");
    let id = buy(&api, "ann").created();
    for action in ["confirm", "extend", "refund", "redeem"] {
        api.buyer("ann")
            .post(&format!("/v1/orders/{id}/{action}"), json!({}))
            .refused("forbidden", "key");
    }
    for path in ["/v1/events", "/metrics", "/v1/export?sale=s"] {
        api.buyer("ann").get(path).refused("forbidden", "key");
        assert_eq!(api.shop().get(path).status, 200);
    }
    let admin_only = [
        ("PUT", SALE),
        ("PATCH", SALE),
        ("PUT", "/v1/trains/t"),
        ("POST", "/v1/trains"),
        ("PUT", "/v1/webhooks/w"),
        ("GET", "/v1/webhooks"),
        ("POST", "/v1/erasures"),
        ("POST", "/v1/audit"),
        ("GET", "/v1/cluster"),
        ("GET", "/v1/sales"),
    ];
    for (method, path) in admin_only {
        api.shop()
            .send(method, path, "{}")
            .refused("forbidden", "admin");
    }
}

#[test]
fn two_secrets_work_side_by_side_during_a_change() {
    let shop = selling(sqlite().nodes(1), json!({"stock": 5}));
    let (next, mut serve) = ("the-next-secret-0123456789abcdef0123", shop.serve());
    serve
        .env("RUSHGATE_SHOP_KEY_ALSO", next)
        .env("RUSHGATE_JWT_SECRET_ALSO", format!("{next}-jwt\n"));
    let node = Node::start(serve);
    let (changed, token) = (
        Api::new(node.url()),
        signed(&json!({"sub": "new", "exp": FAR}), &format!("{next}-jwt")),
    );
    shop.on(0)
        .bearer(&token)
        .post(ORDERS, json!({}))
        .refused("unauthorized", "signature");
    changed.bearer(&token).post(ORDERS, json!({})).created();
    buy(&changed, "old").created();
    assert_eq!(
        [
            changed.bearer(next),
            changed.shop(),
            shop.on(0).bearer(next)
        ]
        .map(|api| api.get("/v1/events").status),
        [200, 200, 401]
    );
}

type Sign = dyn Fn(&[u8]) -> Vec<u8>;

struct Signer {
    algorithm: &'static str,
    public: Value,
    sign: Box<Sign>,
}

fn signers() -> [Signer; 3] {
    let rsa = RsaKeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
    let RsaPublicKeyComponents::<Vec<u8>> { n, e } = rsa.public_key().into();
    let ecdsa = EcdsaKeyPair::generate(&signature::ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
    let (x, y) = ecdsa.public_key().as_ref()[1..].split_at(32);
    let edwards = Ed25519KeyPair::generate().unwrap();
    [
        Signer {
            algorithm: "RS256",
            public: json!({"kid": "RS256", "kty": "RSA", "n": BASE64.encode(n), "e": BASE64.encode(e)}),
            sign: Box::new(move |message| {
                let mut tag = vec![0; 256];
                rsa.sign(
                    &signature::RSA_PKCS1_SHA256,
                    &SystemRandom::new(),
                    message,
                    &mut tag,
                )
                .map(|()| tag)
                .unwrap()
            }),
        },
        Signer {
            algorithm: "ES256",
            public: json!({"kid": "ES256", "kty": "EC", "crv": "P-256", "x": BASE64.encode(x), "y": BASE64.encode(y)}),
            sign: Box::new(move |message| {
                ecdsa
                    .sign(&SystemRandom::new(), message)
                    .unwrap()
                    .as_ref()
                    .into()
            }),
        },
        Signer {
            algorithm: "EdDSA",
            public: json!({"kid": "EdDSA", "kty": "OKP", "crv": "Ed25519", "x": BASE64.encode(edwards.public_key())}),
            sign: Box::new(move |message| edwards.sign(message).as_ref().into()),
        },
    ]
}

impl Signer {
    fn token(&self, mut claims: Value) -> String {
        (claims["sub"], claims["exp"]) = (self.algorithm.into(), FAR.into());
        let header = json!({"alg": self.algorithm, "kid": self.algorithm});
        let message = format!(
            "{}.{}",
            BASE64.encode(header.to_string()),
            BASE64.encode(claims.to_string())
        );
        format!(
            "{message}.{}",
            BASE64.encode((self.sign)(message.as_bytes()))
        )
    }
}

#[test]
fn a_providers_tokens_are_checked_against_its_current_keys() {
    let ([rsa, ecdsa, edwards], [impostor, ..]) = (signers(), signers());
    let published = Arc::new(Mutex::new(
        json!({"keys": [{"kty": "unheard-of"}, rsa.public, ecdsa.public]}),
    ));
    let keys = published.clone();
    let provider =
        Mock::start(axum::Router::new().fallback(async move || keys.lock().unwrap().to_string()));
    let plan = sqlite()
        .nodes(1)
        .flag(format!("--jwks-url={}", provider.url))
        .flag("--jwt-issuer=us")
        .flag("--jwt-audience=gate");
    let shop = selling(plan, json!({"stock": 9}));
    let order = |signer: &Signer, claims: Value| {
        shop.on(0)
            .bearer(&signer.token(claims))
            .post(ORDERS, json!({}))
    };
    let right = || json!({"iss": "us", "aud": ["other", "gate"]});
    order(&rsa, right()).created();
    order(&ecdsa, right()).created();
    order(&impostor, right()).refused("unauthorized", "signature");
    order(&rsa, json!({"iss": "them", "aud": "gate"})).refused("unauthorized", "issuer");
    order(&rsa, json!({"iss": "us", "aud": "other"})).refused("unauthorized", "audience");
    order(&rsa, json!({"iss": "us"})).refused("unauthorized", "aud");
    order(&rsa, json!({"aud": "gate"})).refused("unauthorized", "iss");
    order(&edwards, right()).refused("unauthorized", "does not publish");

    *published.lock().unwrap() = json!({"keys": [edwards.public]});
    wait_for("the new key", || {
        (order(&edwards, right()).status == 201).then_some(())
    });
    // This very token was verified before, and is remembered no longer.
    order(&rsa, right()).refused("unauthorized", "does not publish");
}

#[test]
fn only_named_origins_may_call_from_a_browser() {
    let shop = selling(
        sqlite()
            .nodes(1)
            .flag("--cors-origin=https://shop.example/"),
        json!({"stock": 1}),
    );
    let preflight = |origin: &str| {
        shop.on(0)
            .header("origin", origin)
            .header("access-control-request-method", "POST")
            .send("OPTIONS", ORDERS, "")
    };
    let allowed = preflight("https://shop.example").headers;
    assert_eq!(
        allowed["access-control-allow-origin"],
        "https://shop.example"
    );
    assert!(
        allowed["access-control-allow-headers"]
            .to_str()
            .unwrap()
            .contains("idempotency-key")
    );
    assert!(
        !preflight("https://other.example")
            .headers
            .contains_key("access-control-allow-origin")
    );
}
