//! Verifies Signature Version 4. The canonical request is built here, from the bytes that arrived.

use aws_sigv4::sign::v4::{calculate_signature, generate_signing_key};
use axum::http::request::Parts;
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::TimeZone};
use sha2::{Digest, Sha256};

use crate::{ACCESS_KEY, REGION, SECRET_KEY, SESSION_TOKEN};

fn header<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    request.headers.get(name)?.to_str().ok()
}

fn field<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    let fields = header(request, "authorization")?.strip_prefix("AWS4-HMAC-SHA256 ")?;
    fields.split(',').find_map(|field| field.trim().strip_prefix(name)?.strip_prefix('='))
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The service that the request claims to be for.
pub fn service(request: &Parts) -> &str {
    field(request, "Credential").and_then(|credential| credential.split('/').nth(3)).unwrap_or_default()
}

pub fn verify(request: &Parts, body: &[u8]) -> Result<(), &'static str> {
    let (key, scope) =
        field(request, "Credential").and_then(|all| all.split_once('/')).ok_or("there is no credential")?;
    if key != ACCESS_KEY || header(request, "x-amz-security-token").is_some_and(|token| token != SESSION_TOKEN) {
        return Err("the access key or the session token is unknown");
    }
    let stamp = header(request, "x-amz-date").ok_or("X-Amz-Date is missing")?;
    let time = DateTime::strptime("%Y%m%dT%H%M%SZ", stamp).and_then(|time| TimeZone::UTC.to_timestamp(time));
    let time = time.ok().filter(|time| time.duration_until(Timestamp::now()).abs() < SignedDuration::from_mins(5));
    let time = time.ok_or("X-Amz-Date is not the present")?;
    let service = service(request);
    // IAM is global, and Pricing has no endpoint in the account's region.
    let region = if matches!(service, "iam" | "pricing") { "us-east-1" } else { REGION };
    if scope != format!("{}/{region}/{service}/aws4_request", &stamp[..8]) {
        return Err("the credential is scoped to the wrong day or region");
    }

    let signed = field(request, "SignedHeaders").ok_or("SignedHeaders is missing")?;
    let mut must_sign =
        request.headers.keys().map(|name| name.as_str()).filter(|name| *name == "host" || name.starts_with("x-amz-"));
    if !must_sign.all(|name| signed.split(';').any(|signed| signed == name)) {
        return Err("Host or an X-Amz header is not signed");
    }
    let line =
        |name| Some(format!("{name}:{}\n", header(request, name)?.split_whitespace().collect::<Vec<_>>().join(" ")));
    let headers: String = signed.split(';').map(line).collect::<Option<_>>().ok_or("a signed header is missing")?;
    let (path, query) = (request.uri.path().replace('%', "%25"), request.uri.query().unwrap_or_default());
    let canonical = format!("{}\n{path}\n{query}\n{headers}\n{signed}\n{}", request.method, digest(body));
    let to_sign = format!("AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{}", digest(canonical.as_bytes()));
    let expected =
        calculate_signature(generate_signing_key(SECRET_KEY, time.into(), region, service), to_sign.as_bytes());
    if field(request, "Signature") == Some(&expected) { Ok(()) } else { Err("the signature does not match") }
}
