//! Microsoft Entra's token endpoint, and the role of the caller.

use std::{collections::BTreeMap, time::Instant};

use serde_json::json;

use crate::{
    AUDIENCE, CLIENT, SECRET, TENANT,
    http::{Answer, Reply, Request},
    state::State,
};

/// The projected service account token.
pub(crate) fn assertion() -> String {
    format!("{SECRET}-assertion")
}

pub(crate) fn issue_token(state: &mut State, request: &Request, tenant: &str) -> Answer {
    let form: BTreeMap<_, _> = form_urlencoded::parse(&request.bytes).collect();
    let field = |name: &str| form.get(name).map_or("", |value| value.as_ref());
    let resource = field("scope").strip_suffix("/.default").map(|resource| resource.trim_end_matches('/'));
    let is_jwt = field("client_assertion_type") == "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
    for (holds, error, description) in [
        (tenant == TENANT, "invalid_request", "AADSTS90002: No such tenant."),
        (field("grant_type") == "client_credentials", "unsupported_grant_type", "AADSTS70003: No such grant."),
        (field("client_id") == CLIENT, "unauthorized_client", "AADSTS700016: No such application."),
        (is_jwt && field("client_assertion") == assertion(), "invalid_client", "AADSTS700213: No such subject."),
        (resource == AUDIENCE.strip_suffix('/'), "invalid_resource", "AADSTS500011: No such resource."),
    ] {
        if !holds {
            return Err(Reply::new(400, json!({"error": error, "error_description": description})));
        }
    }
    let (token, seconds) = (format!("{SECRET}-{}", state.traffic.len()), state.token_lifetime.as_secs());
    state.tokens.insert(token.clone(), Instant::now() + state.token_lifetime);
    let body = json!({"token_type": "Bearer", "expires_in": seconds, "ext_expires_in": seconds, "access_token": token});
    Ok(Reply::ok(body))
}

pub(crate) fn authenticate(state: &State, request: &Request) -> Result<(), Reply> {
    let code = match request.header("authorization").and_then(|value| value.strip_prefix("Bearer ")) {
        Some(token) if state.tokens.get(token).is_some_and(|expiry| *expiry > Instant::now()) => return Ok(()),
        Some(token) if token.starts_with(SECRET) => "ExpiredAuthenticationToken",
        Some(_) => "InvalidAuthenticationToken",
        None => "AuthenticationFailed",
    };
    let challenge = format!(r#"Bearer authorization_uri="{AUDIENCE}{TENANT}", error="invalid_token""#);
    Err(Reply::error(401, code, "The access token is not valid.").header("www-authenticate", challenge))
}

pub(crate) fn authorize(state: &State, action: &str) -> Result<(), Reply> {
    let any =
        |patterns: &[String]| patterns.iter().any(|pattern| glob(&pattern.to_lowercase(), &action.to_lowercase()));
    if any(&state.actions) && !any(&state.not_actions) {
        return Ok(());
    }
    Err(Reply::error(403, "AuthorizationFailed", format!("The client '{CLIENT}' may not perform action '{action}'.")))
}

fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    text.strip_prefix(head).is_some_and(|rest| (0..=rest.len()).any(|skip| glob(tail, &rest[skip..])))
}

pub(crate) fn permissions(state: &State, request: &Request) -> Reply {
    let role =
        json!({"actions": state.actions, "notActions": state.not_actions, "dataActions": [], "notDataActions": []});
    request.page([role])
}
