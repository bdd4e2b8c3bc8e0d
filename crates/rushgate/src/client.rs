//! Calling running nodes.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;
use url::Url;

pub const DEFAULT_URL: &str = "http://127.0.0.1:7480";

pub fn node_url(text: &str) -> Result<Url> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.with_context(|| format!("expected a node's URL, such as {DEFAULT_URL}"))
}

#[derive(Clone)]
pub struct Node {
    http: reqwest::Client,
    url: Url,
}

impl Node {
    pub fn new(url: Url) -> Result<Self> {
        let http = reqwest::Client::builder().connect_timeout(Duration::from_secs(10));
        // A node closes a connection that has been idle for 30 s.
        let http = http
            .read_timeout(Duration::from_secs(60))
            .pool_idle_timeout(Duration::from_secs(20));
        Ok(Self {
            http: http.build()?,
            url,
        })
    }

    /// A request to `/v1/` and then `path`, whose parts are escaped.
    pub fn request(
        &self,
        method: Method,
        path: &[impl AsRef<str>],
        bearer: &str,
    ) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .map(|mut parts| _ = parts.pop_if_empty().push("v1").extend(path))
            .ok();
        self.http.request(method, url).bearer_auth(bearer)
    }

    /// Sends a request, and turns a refusal into an error that gives its cause.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let server = self.url.origin().ascii_serialization();
        let response = request.send().await.map_err(reqwest::Error::without_url);
        let response = response.with_context(|| format!("cannot reach {server}"))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let problem: Value = response.json().await.unwrap_or_default();
        match (problem["code"].as_str(), problem["detail"].as_str()) {
            (Some(code), Some(detail)) => bail!("{server} answered {code}: {detail}"),
            _ => bail!("{server} answered {status}; is it a Rushgate node?"),
        }
    }

    pub async fn call(&self, request: RequestBuilder) -> Result<Value> {
        self.send(request)
            .await?
            .json()
            .await
            .context("the answer is not JSON; is this a Rushgate node?")
    }
}
