//! The style sheets, scripts and icon.

use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use http::{HeaderMap, StatusCode};

use super::page::{PageError, Result};
use crate::digest::Digest;

const CSS_CONTENT_TYPE: &str = "text/css; charset=utf-8";
const SCRIPT_CONTENT_TYPE: &str = "text/javascript; charset=utf-8";

pub async fn get_asset(Path(name): Path<String>, request_headers: HeaderMap) -> Result<Response> {
    let (content_type, text) = match name.as_str() {
        "site.css" => (CSS_CONTENT_TYPE, include_str!("assets/site.css")),
        "table.css" => (CSS_CONTENT_TYPE, include_str!("assets/table.css")),
        "site.js" => (SCRIPT_CONTENT_TYPE, include_str!("assets/site.js")),
        "forms.js" => (SCRIPT_CONTENT_TYPE, include_str!("assets/forms.js")),
        "table.js" => (SCRIPT_CONTENT_TYPE, include_str!("assets/table.js")),
        "icon.svg" => ("image/svg+xml", include_str!("assets/icon.svg")),
        _ => return Err(PageError::not_found("There is no such file.")),
    };
    let etag = format!("\"{}\"", Digest::hash_bytes(text));
    let is_unchanged = request_headers.get(IF_NONE_MATCH).is_some_and(|cached_etag| *cached_etag == etag);
    let headers = [(CONTENT_TYPE, content_type), (CACHE_CONTROL, "no-cache"), (ETAG, &etag)];
    Ok(if is_unchanged { (StatusCode::NOT_MODIFIED, headers).into_response() } else { (headers, text).into_response() })
}
