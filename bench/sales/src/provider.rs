//! An identity provider on loopback, for RS256 tokens.

use anyhow::Result;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_SHA256, RsaKeyPair, RsaPublicKeyComponents};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde_json::json;

pub struct Provider {
    key: RsaKeyPair,
    port: u16,
    _server: tokio::runtime::Runtime,
}

impl Provider {
    pub fn start() -> Result<Self> {
        let key = RsaKeyPair::generate(KeySize::Rsa2048)?;
        let RsaPublicKeyComponents::<Vec<u8>> { n, e } = key.public_key().into();
        let set = json!({"keys": [{"kty": "RSA", "n": BASE64.encode(n), "e": BASE64.encode(e)}]})
            .to_string();
        let server = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let listener = server.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let port = listener.local_addr()?.port();
        server.spawn(
            axum::serve(listener, axum::Router::new().fallback(async move || set)).into_future(),
        );
        Ok(Self {
            key,
            port,
            _server: server,
        })
    }

    pub fn flags(&self) -> Vec<String> {
        vec![
            format!("--jwks-url=http://127.0.0.1:{}/", self.port),
            "--jwt-issuer=bench".into(),
            "--jwt-audience=bench".into(),
        ]
    }

    pub fn token(&self, buyer: usize) -> String {
        let claims = json!({"sub": format!("rs-{buyer}"), "exp": 4_000_000_000u64, "iss": "bench", "aud": "bench"});
        let message = format!(
            "{}.{}",
            BASE64.encode(r#"{"alg":"RS256"}"#),
            BASE64.encode(claims.to_string())
        );
        let mut signature = [0; 256];
        let random = aws_lc_rs::rand::SystemRandom::new();
        self.key
            .sign(
                &RSA_PKCS1_SHA256,
                &random,
                message.as_bytes(),
                &mut signature,
            )
            .expect("the key is 2048 bits");
        format!("{message}.{}", BASE64.encode(signature))
    }
}
