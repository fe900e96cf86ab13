//! Multipart user data, as cloud-init and nodeadm read it.

use mail_parser::{MessageParser, MimeHeaders};
use sha2::{Digest, Sha256};

use super::invalid;
use crate::class::Fault;

pub const SHELL: &str = "text/x-shellscript";

/// Headers, a blank line and a body.
pub struct Part(String);

impl Part {
    pub fn new(content_type: &str, body: &str) -> Self {
        let charset = if body.is_ascii() { "us-ascii" } else { "utf-8" };
        let parameter = if content_type.starts_with("text/") { format!("; charset=\"{charset}\"") } else { "".into() };
        Self(format!("Content-Type: {content_type}{parameter}\n\n{body}"))
    }
}

/// The user's parts, and then ours. `type_of` tells what a text is that does not say so in its first line.
pub fn merge(own: &str, type_of: fn(&str) -> Result<&'static str, Fault>, ours: Part) -> Result<String, Fault> {
    // A shell takes a carriage return for part of a word.
    let own = own.replace('\r', "");
    let start = own.trim_start();
    let first_word = start.split([':', '\n']).next().unwrap_or_default().trim_end().to_lowercase();
    let mut parts = match &*first_word {
        _ if start.is_empty() => Vec::new(),
        "mime-version" | "content-type" => split(start)?,
        "#cloud-config" => vec![Part::new("text/cloud-config", start)],
        _ if start.starts_with("#!") => vec![Part::new(SHELL, start)],
        _ => vec![Part::new(type_of(&own)?, &own)],
    };
    parts.push(ours);
    let mut boundary = "//".to_owned();
    if parts.iter().any(|part| part.0.contains("--//")) {
        // No text holds its own digest.
        let digest = parts.iter().fold(Sha256::new(), |digest, part| digest.chain_update(&part.0)).finalize();
        boundary = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    }
    let body: String = parts.iter().map(|part| format!("--{boundary}\n{}\n", part.0)).collect();
    Ok(format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{boundary}\"\n\n{body}--{boundary}--\n"))
}

/// Each part stays as it was written, whatever its encoding.
fn split(message: &str) -> Result<Vec<Part>, Fault> {
    let head = MessageParser::new().with_mime_headers().parse_headers(message);
    let content_type = head.as_ref().and_then(|head| head.content_type()).filter(|it| it.ctype() == "multipart");
    let boundary = content_type.and_then(|it| it.attribute("boundary")).ok_or_else(|| {
        invalid("it starts like MIME, but lacks a header such as Content-Type: multipart/mixed; boundary=\"//\"")
    })?;
    let mut parts: Vec<String> = Vec::new();
    for line in message.split_inclusive('\n') {
        match line.strip_prefix("--").and_then(|rest| rest.strip_prefix(boundary)).map(str::trim_end) {
            Some("") => parts.push(String::new()),
            Some("--") => break,
            _ => parts.last_mut().into_iter().for_each(|part| part.push_str(line)),
        }
    }
    let has_text = message.split_once("\n\n").is_some_and(|(_, body)| body.lines().any(|it| !it.starts_with("--")));
    if parts.is_empty() && has_text {
        return Err(invalid("no part starts with its MIME boundary; put -- and the boundary on a line before each"));
    }
    // The line break before a boundary belongs to the boundary.
    let filled = parts.iter().filter(|part| !part.trim().is_empty());
    Ok(filled.map(|part| Part(part.strip_suffix('\n').unwrap_or(part).to_owned())).collect())
}
