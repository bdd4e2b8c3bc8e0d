//! The requests of each workload, and running wrk with them.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use jsonwebtoken::{EncodingKey, Header};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rushgate_testkit::node::JWT_SECRET;
use rushgate_testkit::process::{Scratch, program};
use serde_json::json;

pub fn request(method: &str, path: &str, bearer: &str, key: Option<u128>, body: &str) -> String {
    let bearer = if bearer.is_empty() {
        String::new()
    } else {
        format!("Authorization: Bearer {bearer}\r\n")
    };
    let key = key
        .map(|key| format!("Idempotency-Key: {key:032x}\r\n"))
        .unwrap_or_default();
    let length = if body.is_empty() {
        String::new()
    } else {
        format!("Content-Length: {}\r\n", body.len())
    };
    format!("{method} {path} HTTP/1.1\r\nHost: bench\r\n{bearer}{key}{length}\r\n{body}")
}

/// A new buyer with a scattered id, and their token.
pub fn new_buyer(random: &mut StdRng) -> String {
    token(&format!("{:016x}", random.random::<u64>()))
}

pub fn token(buyer: &str) -> String {
    let claims = json!({"sub": buyer, "exp": 4_000_000_000u64});
    let key = EncodingKey::from_secret(JWT_SECRET.as_bytes()).expect("the secret is not empty");
    jsonwebtoken::encode(&Header::default(), &claims, &key).expect("HS256 takes any claims")
}

/// Requests for wrk, split between as many processes as there are nodes.
pub struct Load {
    mode: Vec<String>,
    files: Vec<PathBuf>,
    folder: Scratch,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Answers {
    pub seconds: f64,
    pub all: f64,
    pub refused: f64,
    pub p99_ms: f64,
}

impl Load {
    pub fn new(
        mode: &str,
        parts: usize,
        count: usize,
        mut next: impl FnMut(usize, &mut StdRng) -> String,
    ) -> Result<Self> {
        let (folder, mut random, mut files) = (
            Scratch::new(),
            StdRng::seed_from_u64(count as u64),
            Vec::new(),
        );
        std::fs::write(folder.join("load.lua"), include_str!("load.lua"))?;
        for part in 0..parts {
            files.push(folder.join(&part.to_string()));
            let mut file = BufWriter::new(File::create(&files[part])?);
            (0..count / parts)
                .try_for_each(|index| write!(file, "{}\0", next(index, &mut random)))?;
            // Otherwise the kernel would write it out during a measurement, beside the database's log.
            file.into_inner()?.sync_all()?;
        }
        Ok(Self {
            mode: vec![mode.into()],
            files,
            folder,
        })
    }

    /// Sends one request about `count` times, each with a new number for `NUMBER__`.
    pub fn repeat(url: &str, request: &str, count: u64) -> Result<()> {
        let mut load = Self::new("numbered", 1, 1, |_, _| request.into())?;
        load.mode.push(count.to_string());
        load.run_out(url)
    }

    /// Runs a load that ends by itself.
    pub fn run_out(&self, url: &str) -> Result<()> {
        ensure!(self.wrk(url, 0, 256, 900).status()?.success(), "wrk failed");
        Ok(())
    }

    fn wrk(&self, url: &str, part: usize, connections: usize, seconds: u32) -> Command {
        let mut wrk = Command::new(program("wrk"));
        wrk.args([
            "--threads=1",
            "--timeout=30s",
            &format!("--connections={connections}"),
            &format!("--duration={seconds}s"),
        ]);
        wrk.arg("--script")
            .arg(self.folder.join("load.lua"))
            .args([url, "--", &self.mode[0]]);
        wrk.arg(&self.files[part])
            .args(&self.mode[1..])
            .stdout(Stdio::piped());
        wrk
    }

    pub fn run(&self, urls: &[String], connections: usize, seconds: u32) -> Result<Answers> {
        let start = |(part, url): (usize, &String)| {
            self.wrk(url, part, connections / urls.len(), seconds)
                .spawn()
        };
        let mut total = Answers::default();
        for wrk in urls.iter().enumerate().map(start).collect::<Vec<_>>() {
            let output = String::from_utf8(wrk?.wait_with_output()?.stdout)?;
            let numbers = output
                .split("result")
                .nth(1)
                .unwrap_or_default()
                .split_whitespace();
            let numbers: Vec<f64> = numbers.filter_map(|word| word.parse().ok()).collect();
            let [micros, all, refused, lost, p99] = numbers[..]
                .try_into()
                .ok()
                .with_context(|| format!("wrk said: {output}"))?;
            ensure!(lost == 0.0, "wrk lost {lost} requests: {output}");
            let (seconds, p99_ms) = (total.seconds.max(micros / 1e6), total.p99_ms.max(p99 / 1e3));
            total = Answers {
                seconds,
                all: total.all + all,
                refused: total.refused + refused,
                p99_ms,
            };
        }
        Ok(total)
    }
}
