//! Stateless dynamic client registration: the `client_id` encodes the registered metadata.
//!
//! Any metadata that passes [`RegisteredClient::from_registration`] can be registered, so a `client_id` needs
//! no signature: a forged one grants no more than a registered one. As a result, registrations use no storage
//! and evict no client, and a saved `client_id` never expires.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use url::Url;

use super::OAuthError;
use crate::auth::name::{is_visible, trim_name};
use crate::auth::origins::is_loopback;
use crate::entropy::{Entropy, generate_bytes};

const CLIENT_ID_PREFIX: &str = "rdc_";
const MAX_NAME_CHARS: usize = 100;
const MAX_REDIRECT_URIS: usize = 10;
/// The maximum total length of a client's redirect URIs, since the `client_id` must fit in a URL.
const MAX_REDIRECT_BYTES: usize = 1_024;
/// Schemes that a browser handles itself, and so cannot belong to a native application.
const BROWSER_SCHEMES: [&str; 11] =
    ["about", "blob", "data", "file", "filesystem", "ftp", "javascript", "vbscript", "view-source", "ws", "wss"];

#[derive(Debug)]
pub struct RegisteredClient {
    pub id: String,
    /// The self-reported, unverified `client_name`.
    pub name: String,
    pub redirect_uris: Vec<String>,
}

/// A nonce that distinguishes installations, the client name and the redirect URIs.
type Registration = (String, String, Vec<String>);

impl RegisteredClient {
    pub(super) fn register_client(
        name: &str,
        redirect_uris: Vec<String>,
        entropy: &dyn Entropy,
    ) -> Result<Self, OAuthError> {
        let nonce = generate_bytes::<9>(entropy);
        let registration: Registration = (URL_SAFE_NO_PAD.encode(nonce), name.into(), redirect_uris);
        let id = format!("{CLIENT_ID_PREFIX}{}", URL_SAFE_NO_PAD.encode(crate::json::to_string(&registration)));
        Self::from_registration(id, registration)
    }

    pub(super) fn from_id(id: &str) -> Option<Self> {
        let json = URL_SAFE_NO_PAD.decode(id.strip_prefix(CLIENT_ID_PREFIX)?).ok()?;
        Self::from_registration(id.into(), serde_json::from_slice(&json).ok()?).ok()
    }

    /// Returns `requested` if it matches a registered redirect URI. It may be `None` if exactly one URI is
    /// registered.
    pub(super) fn resolve_redirect_uri(&self, requested: Option<&str>) -> Option<Url> {
        let requested = match (requested, self.redirect_uris.as_slice()) {
            (Some(requested), _) => requested,
            (None, [only_uri]) => only_uri,
            (None, _) => return None,
        };
        let portless = strip_loopback_port(requested);
        let is_match = |registered: &String| {
            registered == requested || (portless.is_some() && strip_loopback_port(registered) == portless)
        };
        self.redirect_uris.iter().any(is_match).then(|| Url::parse(requested).ok())?
    }

    fn from_registration(id: String, (_, name, redirect_uris): Registration) -> Result<Self, OAuthError> {
        if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
            let message =
                format!("client_name must have at most {MAX_NAME_CHARS} characters and no control characters.");
            return Err(OAuthError::new("invalid_client_metadata", message));
        }
        let byte_count: usize = redirect_uris.iter().map(String::len).sum();
        let message = if !(1..=MAX_REDIRECT_URIS).contains(&redirect_uris.len()) || byte_count > MAX_REDIRECT_BYTES {
            format!("redirect_uris must have 1 to {MAX_REDIRECT_URIS} URIs and at most {MAX_REDIRECT_BYTES} bytes.")
        } else if !redirect_uris.iter().all(|uri| Url::parse(uri).is_ok_and(|url| is_safe_redirect_uri(&url))) {
            "redirect_uris must use https, loopback http or a private-use scheme, with no userinfo or fragment.".into()
        } else {
            return Ok(Self { id, name: format_client_name(&name).into(), redirect_uris });
        };
        Err(OAuthError::new("invalid_redirect_uri", message))
    }
}

/// Trims a `client_name`, and replaces one that has no visible character.
pub(super) fn format_client_name(name: &str) -> &str {
    if is_visible(name) { trim_name(name) } else { "An unnamed client" }
}

fn is_safe_redirect_uri(url: &Url) -> bool {
    let is_scheme_allowed = match url.scheme() {
        "http" => is_loopback(url),
        scheme => !BROWSER_SCHEMES.contains(&scheme),
    };
    is_scheme_allowed && url.fragment().is_none() && url.username().is_empty() && url.password().is_none()
}

/// Removes the port of a loopback http `uri`, since a native client uses an ephemeral port (RFC 8252, section 7.3).
fn strip_loopback_port(uri: &str) -> Option<Url> {
    let mut url = Url::parse(uri).ok().filter(|url| url.scheme() == "http" && is_loopback(url))?;
    url.set_port(None).ok()?;
    Some(url)
}
