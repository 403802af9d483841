//! Reads `[auth]`: the provider whose tokens `serve` accepts.

use url::{Host, Url};

use super::Finding;
use super::tree::{Node, Reader};

const KEYS: &[&str] =
    &["issuer", "audience", "resource", "scopes", "principal_claim", "groups_claim"];

/// The addresses are kept as they were typed, since tokens must match them exactly.
#[derive(Debug, Clone)]
pub struct AuthSettings {
    pub issuer: String,
    pub audience: String,
    /// The address that hosts use.
    pub resource: String,
    /// What hosts are told to ask the provider for.
    pub scopes: Vec<String>,
    pub principal_claim: String,
    pub groups_claim: String,
}

/// Whether nobody on the network can change what is fetched from this address.
pub fn is_protected(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_on_loopback(url))
}

pub fn is_on_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    }
}

pub(super) fn read(node: &Node, findings: &mut Vec<Finding>) -> Option<AuthSettings> {
    let mut table = Reader::strict(node, "[auth]", KEYS, findings)?;
    let issuer = table.require("issuer", address);
    let resource = table.read("resource", address);
    let has_resource = table.get("resource").is_some();
    let audience = table.require("audience", |node| match node.string()?.trim() {
        "" => Err("must not be empty".to_owned()),
        text if has_resource => Ok(text.to_owned()),
        _ => address(node)
            .map_err(|why| why + ", unless `resource` gives the address that hosts use"),
    });
    let scopes = table.read("scopes", scopes).unwrap_or_default();
    let principal_claim = table.read("principal_claim", Node::string).unwrap_or("sub").to_owned();
    let groups_claim = table.read("groups_claim", Node::string).unwrap_or("groups").to_owned();
    let (issuer, audience) = (issuer?, audience?);
    let resource = resource.unwrap_or_else(|| audience.clone());
    let settings =
        AuthSettings { issuer, audience, resource, scopes, principal_claim, groups_claim };
    (!table.failed()).then_some(settings)
}

/// Providers show scopes with spaces between them, so one string may hold several.
fn scopes(node: &Node) -> Result<Vec<String>, String> {
    let scopes: Vec<String> =
        node.strings()?.into_iter().flat_map(str::split_whitespace).map(str::to_owned).collect();
    // RFC 6749 allows no others, and these need no escaping in a header.
    let is_allowed = |c: char| c.is_ascii_graphic() && !matches!(c, '"' | '\\');
    if scopes.iter().all(|scope| scope.chars().all(is_allowed)) {
        return Ok(scopes);
    }
    Err("must be words in ASCII, with no quotation mark or backslash".to_owned())
}

fn address(node: &Node) -> Result<String, String> {
    let text = node.string()?.trim();
    let is_plain = |url: &Url| {
        url.query().is_none() && url.fragment().is_none() && !url.authority().contains('@')
    };
    if Url::parse(text).is_ok_and(|url| is_protected(&url) && is_plain(&url)) {
        return Ok(text.to_owned());
    }
    Err("must be an https:// address, or http:// on loopback, with no user, query or fragment"
        .into())
}

#[cfg(test)]
mod tests {
    use crate::config::tests::load_text;

    #[test]
    fn a_bad_audience_resource_or_scope_is_named() {
        for (keys, said) in [
            ("audience = 'api://gateway'", "unless `resource` gives"),
            ("audience = ' '\nresource = 'https://b.example'", "`audience` must not be empty"),
            ("audience = 'gateway'\nresource = 'b.example'", "`resource` must be an https://"),
            ("audience = 'https://b.example'\nscopes = 'a\"b'", "`scopes` must be words"),
        ] {
            let text = format!("[auth]\nissuer = 'https://a.example'\n{keys}");
            let config = load_text("gateway.toml", &text);
            let fault = config.fault().unwrap().to_string();
            assert!(config.auth.is_none() && fault.contains(said), "{fault}");
        }
    }
}
