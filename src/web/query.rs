//! Parsing of query parameters in URLs that users copy, and so may truncate or extend.

use std::str::FromStr;

use http::Uri;

/// The parameter does not parse, or has several values.
pub struct InvalidParameter;

/// Parses the query parameter `name`. An empty value is treated as absent, and other parameters are ignored.
pub fn parse_parameter<T: FromStr>(uri: &Uri, name: &str) -> Result<Option<T>, InvalidParameter> {
    let pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let mut values = pairs.filter(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value);
    let Some(value) = values.next() else { return Ok(None) };
    values.all(|other| other == value).ok_or(InvalidParameter)?;
    value.trim().parse().map(Some).map_err(|_| InvalidParameter)
}
