//! A request's conditions. `dav-server` ignores one that it cannot read, and would write regardless.

use axum::http::{
    HeaderMap, HeaderValue,
    header::{IF_MATCH, IF_NONE_MATCH, IF_RANGE, IF_UNMODIFIED_SINCE},
};
use url::Url;

use super::refusal::{Refusal, Result};

const IF: &str = "if";

/// Refuses those that are malformed, and spells an `If` header as `dav-server` reads it.
pub fn tidy(headers: &mut HeaderMap) -> Result<()> {
    let malformed = |name: &str| Refusal::bad_request(format!("the {name} header is malformed"));
    for (name, value) in &*headers {
        let text = value.to_str().unwrap_or_default().trim();
        let is_sound = match *name {
            IF_MATCH | IF_NONE_MATCH => text == "*" || text.split(',').all(|tag| is_etag(tag.trim())),
            IF_RANGE => is_etag(text) || !text.contains('"'),
            _ => true,
        };
        is_sound.ok_or_else(|| malformed(name.as_str()))?;
    }
    if headers.contains_key(IF) {
        let all: Result<Vec<_>, _> = headers.get_all(IF).iter().map(HeaderValue::to_str).collect();
        let lists = all.ok().and_then(|all| respell_lists(&all.concat())?.parse().ok());
        headers.insert(IF, lists.ok_or_else(|| malformed(IF))?);
    }
    Ok(())
}

/// Whether the request rests on the file being as it is now.
pub fn pin_the_version(headers: &HeaderMap) -> bool {
    headers.get(IF_MATCH).is_some_and(|tags| tags != "*")
        || headers.contains_key(IF_NONE_MATCH)
        || headers.contains_key(IF_UNMODIFIED_SINCE)
        || headers.get(IF).is_some_and(|lists| lists.as_bytes().contains(&b'"'))
}

fn is_etag(text: &str) -> bool {
    let quoted = text.trim_prefix("W/");
    quoted.strip_circumfix('"', '"').is_some_and(|tag| !tag.contains('"'))
}

/// `dav-server` needs a resource to be a whole URL, and to stand before each of its lists.
fn respell_lists(header: &str) -> Option<String> {
    let (mut rest, mut resource, mut lists) = (header.trim(), String::new(), String::new());
    while !rest.is_empty() || lists.is_empty() {
        if let Some(url) = take_enclosed(&mut rest, '<', '>') {
            let url = Url::parse("http://localhost/").ok()?.join(url).ok().filter(Url::has_host)?;
            resource = format!("<http://localhost{}>", url.path());
        }
        take(&mut rest, "(").then_some(())?;
        let mut conditions = vec![take_condition(&mut rest)?];
        while !take(&mut rest, ")") {
            conditions.push(take_condition(&mut rest)?);
        }
        lists += &format!("{resource}({})", conditions.join(" "));
    }
    Some(lists)
}

fn take_condition(rest: &mut &str) -> Option<String> {
    let not = if take(rest, "Not") { "Not " } else { "" };
    match take_enclosed(rest, '<', '>') {
        Some(token) => (token.contains(':') && !token.contains('"')).then(|| format!("{not}<{token}>")),
        None => take_enclosed(rest, '[', ']').filter(|tag| is_etag(tag)).map(|tag| format!("{not}[{tag}]")),
    }
}

fn take_enclosed<'a>(rest: &mut &'a str, open: char, close: char) -> Option<&'a str> {
    let (inside, after) = rest.strip_prefix(open)?.split_once(close).filter(|it| !it.0.contains([' ', '\t']))?;
    *rest = after.trim_start();
    Some(inside)
}

fn take(rest: &mut &str, word: &str) -> bool {
    rest.strip_prefix(word).map(|after| *rest = after.trim_start()).is_some()
}
