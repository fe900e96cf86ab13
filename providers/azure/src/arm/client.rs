//! Sends one request until it has an answer: tokens, retries and throttling.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::Mutex,
    time::Duration,
};

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{Method, StatusCode, Url, header::HeaderMap};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{
    error::{ArmError, Fault, chain},
    token::Tokens,
};
use crate::cache::locked;

const ATTEMPTS: u32 = 5;
const FIRST_BACK_OFF: Duration = Duration::from_millis(200);
/// No attempt begins later than this. The controller gives a call two minutes, and retries it.
const RETRY_WINDOW: Duration = Duration::from_secs(30);
/// Azure's longest throttling window.
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

pub struct Request<'a> {
    pub method: Method,
    pub url: Url,
    pub body: Option<&'a Value>,
    pub headers: Vec<(&'static str, &'a str)>,
}

impl<'a> Request<'a> {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, body: None, headers: Vec::new() }
    }

    pub fn json(self, body: &'a Value) -> Self {
        Self { body: Some(body), ..self }
    }

    pub fn header(mut self, name: &'static str, value: &'a str) -> Self {
        self.headers.push((name, value));
        self
    }

    /// The end of the path says enough, and conditions cut long messages. A query can hold a signature.
    fn name(&self) -> String {
        format!("{} {}", self.method, self.url.path().rsplit("/providers/").next().unwrap_or_default())
    }

    /// A query of Resource Graph is the one POST that changes nothing.
    fn only_reads(&self) -> bool {
        self.method == Method::GET
            || (self.method == Method::POST
                && self.url.path().ends_with("/providers/Microsoft.ResourceGraph/resources"))
    }

    /// Azure throttles each service's reads and writes apart.
    fn bucket(&self) -> (String, bool) {
        let service = self.url.path().rsplit_once("/providers/").and_then(|(_, rest)| rest.split('/').next());
        (service.unwrap_or_default().to_lowercase(), self.method == Method::GET)
    }
}

pub struct Reply {
    pub request: String,
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Vec<u8>,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ArmError> {
        let mut reader = serde_json::Deserializer::from_slice(&self.body);
        serde_path_to_error::deserialize(&mut reader).map_err(|error| self.unusable(error))
    }

    pub fn unusable(&self, cause: impl ToString) -> ArmError {
        ArmError::Unusable { request: self.request.clone(), cause: cause.to_string() }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let text = self.headers.get("retry-after")?.to_str().ok()?;
        let until =
            || DateTimeParser::new().parse_timestamp(text).ok()?.duration_since(Timestamp::now()).try_into().ok();
        text.parse().map(Duration::from_secs).ok().or_else(until).map(|wait| wait.min(LONGEST_PAUSE))
    }
}

/// Talks to one origin. Every request that Tenon makes is safe to repeat.
pub struct Client {
    /// Refuses to send whatever could change a resource.
    pub is_read_only: bool,
    http: reqwest::Client,
    endpoint: Url,
    tokens: Option<Tokens>,
    paused_until: Mutex<BTreeMap<(String, bool), Instant>>,
}

impl Client {
    pub fn new(http: reqwest::Client, endpoint: Url, tokens: Option<Tokens>) -> Self {
        Self { is_read_only: false, http, endpoint, tokens, paused_until: Mutex::default() }
    }

    /// Each item of `path` stays one segment, whatever it holds.
    pub fn url<'a>(&self, path: impl IntoIterator<Item = &'a str>, version: &str) -> Url {
        let mut url = self.endpoint.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            // These would vanish, and the URL would name the parent.
            let is_void = |segment: &str| matches!(segment, "" | "." | "..");
            segments.pop_if_empty().extend(path.into_iter().map(|it| if is_void(it) { "%" } else { it }));
        }
        if url.query_pairs().all(|(name, _)| name != "api-version") {
            url.query_pairs_mut().append_pair("api-version", version);
        }
        url
    }

    /// `None` if Azure says that there is no such thing.
    pub async fn find<T: DeserializeOwned>(&self, url: Url) -> Result<Option<T>, ArmError> {
        match self.send(Request::new(Method::GET, url)).await {
            Err(error) if error.is_not_found() => Ok(None),
            reply => reply?.json().map(Some),
        }
    }

    pub async fn send(&self, request: Request<'_>) -> Result<Reply, ArmError> {
        if self.is_read_only && !request.only_reads() {
            let cause = "it was not sent, as Tenon is only observing".into();
            return Err(ArmError::Unusable { request: request.name(), cause });
        }
        // Links to pages and operations come from responses, and must not draw the token elsewhere.
        if request.url.origin() != self.endpoint.origin() {
            let (theirs, ours) = (request.url.origin(), self.endpoint.origin());
            let cause = format!("it links to {}, not {}", theirs.ascii_serialization(), ours.ascii_serialization());
            return Err(ArmError::Unusable { request: request.name(), cause });
        }
        let deadline = Instant::now() + RETRY_WINDOW;
        let (mut attempt, mut has_renewed) = (0, false);
        loop {
            self.await_turn(&request, deadline).await?;
            let error = match self.attempt(&request).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            if error.status() == Some(StatusCode::UNAUTHORIZED) && !std::mem::replace(&mut has_renewed, true) {
                continue;
            }
            let back_off = jittered(FIRST_BACK_OFF * 2u32.pow(attempt));
            attempt += 1;
            if !error.is_transient() || attempt == ATTEMPTS || Instant::now() + back_off > deadline {
                return Err(error);
            }
            tracing::debug!(%error, "retrying");
            sleep(back_off).await;
        }
    }

    /// One `Retry-After` holds back every call of its kind, since a throttled request counts against the limit too.
    async fn await_turn(&self, request: &Request<'_>, deadline: Instant) -> Result<(), ArmError> {
        loop {
            let until = locked(&self.paused_until).get(&request.bucket()).copied();
            let Some(until) = until.filter(|until| *until > Instant::now()) else { return Ok(()) };
            let wait = until - Instant::now();
            if until > deadline {
                return Err(ArmError::Throttled { request: request.name(), wait });
            }
            sleep(wait + jittered(FIRST_BACK_OFF)).await;
        }
    }

    async fn attempt(&self, request: &Request<'_>) -> Result<Reply, ArmError> {
        let mut builder = self.http.request(request.method.clone(), request.url.clone());
        let mut token = None;
        if let Some(tokens) = &self.tokens {
            builder = builder.bearer_auth(token.insert(tokens.current().await?).secret());
        }
        if let Some(body) = request.body {
            builder = builder.json(body);
        }
        for &(name, value) in &request.headers {
            builder = builder.header(name, value);
        }
        let unanswered = |error: reqwest::Error| {
            let cause = chain(&error.without_url()).last().map(ToString::to_string).unwrap_or_default();
            ArmError::Unanswered { request: request.name(), cause }
        };
        let response = builder.send().await.map_err(unanswered)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = response.bytes().await.map_err(unanswered)?.into();
        let reply = Reply { request: request.name(), status, headers, body };
        if status.is_success() {
            return Ok(reply);
        }
        if let (StatusCode::UNAUTHORIZED, Some(tokens), Some(token)) = (status, &self.tokens, &token) {
            tokens.discard(token).await;
        }
        let error = ArmError::Refused { request: request.name(), status, fault: Fault::of_response(&reply.body) };
        if let Some(wait) = reply.retry_after().filter(|_| error.is_transient()) {
            let until = Instant::now() + wait;
            locked(&self.paused_until).entry(request.bucket()).and_modify(|it| *it = until.max(*it)).or_insert(until);
        }
        Err(error)
    }
}

fn jittered(wait: Duration) -> Duration {
    wait.mul_f64(0.5 + f64::from(RandomState::new().hash_one(()) as u8) / 512.0)
}
