//! The server's public URLs: its OAuth issuer, its resource URL and its own origins.

use http::HeaderMap;
use http::header::HOST;
use url::Url;

use super::Secret;

pub const LOOPBACK_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

#[derive(Debug, Clone)]
pub struct PublicOrigins {
    /// The origin of the public URL is first. If its host is loopback, the other loopback aliases follow.
    origins: Vec<String>,
}

impl PublicOrigins {
    pub fn new(public_url: &Url) -> Self {
        let aliases = LOOPBACK_HOSTS.iter().filter(|_| is_loopback(public_url)).filter_map(|host| {
            let mut alias = public_url.clone();
            alias.set_host(Some(host)).ok().map(|()| alias)
        });
        let urls = [public_url.clone()].into_iter().chain(aliases);
        Self { origins: urls.map(|url| url.origin().ascii_serialization()).collect() }
    }

    /// The public origin, which is also the OAuth issuer.
    pub fn public_origin(&self) -> &str {
        &self.origins[0]
    }

    pub fn origins(&self) -> &[String] {
        &self.origins
    }

    pub fn is_own_origin(&self, origin: &str) -> bool {
        self.origins.iter().any(|own_origin| own_origin == origin)
    }

    /// Returns the origin that matches the `Host` header, or else the public origin. Clients reject metadata
    /// for `127.0.0.1` when they were configured with `localhost`.
    pub fn get_request_origin(&self, headers: &HeaderMap) -> &str {
        let host = headers.get(HOST).and_then(|host| host.to_str().ok());
        let requested =
            self.origins.iter().find(|origin| origin.split_once("://").map(|(_, authority)| authority) == host);
        requested.map_or(self.public_origin(), String::as_str)
    }

    /// The URL of the MCP endpoint, which is the audience of every OAuth token.
    pub fn resource(&self) -> String {
        format!("{}/mcp", self.public_origin())
    }

    /// Whether `url` identifies this resource. Clients send either the MCP endpoint or the bare origin, with or
    /// without a trailing slash.
    pub fn is_resource(&self, url: &str) -> bool {
        let Ok(url) = Url::parse(url) else { return false };
        let mut paths = self.origins.iter().filter_map(|origin| url.as_str().strip_prefix(origin));
        paths.any(|path| matches!(path, "/" | "/mcp" | "/mcp/"))
    }

    pub fn is_https(&self) -> bool {
        self.public_origin().starts_with("https:")
    }

    pub fn format_sign_in_link(&self, link: &Secret) -> String {
        format!("{}/sign-in/link?link={}", self.public_origin(), link.expose_secret())
    }

    pub fn format_invitation_link(&self, invitation: &Secret) -> String {
        format!("{}/sign-up?invitation={}", self.public_origin(), invitation.expose_secret())
    }
}

pub(super) fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(|host| LOOPBACK_HOSTS.contains(&host))
}
