//! Masks known credentials in the output of a child process or a remote service, which goes to standard error
//! and is never saved. Standard error is often a CI log.

use std::cmp::Reverse;

use crate::json::sanitize_message;

/// The minimum length of a masked secret. A shorter value would match inside ordinary words and numbers.
const MIN_SECRET_BYTES: usize = 8;
/// An environment variable whose name contains one of these holds a credential.
const SECRET_NAMES: [&str; 7] = ["key", "token", "secret", "password", "authorization", "bearer", "credential"];

/// Returns `text` as one printable line, without `secrets` or the credentials in the environment,
/// which a child process inherits.
pub fn mask_secrets<'a>(text: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let variables = std::env::vars_os().filter_map(|(name, value)| {
        let name = name.to_string_lossy().to_ascii_lowercase();
        SECRET_NAMES.iter().any(|word| name.contains(word)).then(|| value.to_string_lossy().trim().to_owned())
    });
    let mut secrets: Vec<_> = secrets.into_iter().map(String::from).chain(variables).collect();
    secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    sanitize_message(&secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]")))
}
