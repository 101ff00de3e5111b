//! Conversion of templates and errors to HTTP responses.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use http::header::RETRY_AFTER;
use http::{HeaderValue, StatusCode};

use crate::auth::{AccountError, ProvisioningError};
use crate::error::{ErrorCode, ToolError};
use crate::store::StoreError;

const RETRY_AFTER_SECONDS: HeaderValue = HeaderValue::from_static("2");

pub type Result<T = Response> = std::result::Result<T, PageError>;

/// A user-facing error. It is rendered either as a whole page or as a message in a form.
#[derive(Debug, Template)]
#[template(path = "error.html")]
pub struct PageError {
    pub status: StatusCode,
    pub message: String,
}

pub fn render_html(template: &impl Template) -> String {
    template.render().expect("formatting a template value is infallible")
}

pub fn render_page(template: &impl Template) -> Response {
    Html(render_html(template)).into_response()
}

/// Renders a form with the HTTP status of `error`, or 200 if it is `None`.
pub fn render_form(template: &impl Template, error: Option<&PageError>) -> Response {
    (error.map_or(StatusCode::OK, |error| error.status), render_page(template)).into_response()
}

impl PageError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    /// The 503 error for a request that exceeds a limit on public pages.
    pub fn overloaded() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "The server is busy with other pages. Try again in a moment.")
    }

    fn unavailable() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "The database did not answer. Try again in a moment.")
    }

    fn from_error(status: StatusCode, error: &impl std::error::Error) -> Self {
        Self::new(status, crate::games::display::capitalize_first_letter(&format!("{error}.")))
    }

    fn title(&self) -> &'static str {
        match self.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::SERVICE_UNAVAILABLE => "Unavailable",
            _ => "That did not work",
        }
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        let mut response = render_form(&self, Some(&self));
        if self.status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(RETRY_AFTER, RETRY_AFTER_SECONDS);
        }
        response
    }
}

impl From<StoreError> for PageError {
    fn from(error: StoreError) -> Self {
        if let StoreError::Damaged(_) = error {
            tracing::warn!(%error, "cannot render a page: a stored row is corrupt");
            let message = "The stored data for this page is damaged. The server’s log has the details.";
            return Self::new(StatusCode::INTERNAL_SERVER_ERROR, message);
        }
        ToolError::from(error).into()
    }
}

impl From<ToolError> for PageError {
    fn from(error: ToolError) -> Self {
        if error.code == ErrorCode::NotFound { Self::not_found("No table has this id.") } else { Self::unavailable() }
    }
}

impl From<ProvisioningError> for PageError {
    fn from(error: ProvisioningError) -> Self {
        match error {
            ProvisioningError::Store(error) => error.into(),
            ProvisioningError::OwnerSuspended => Self::from_error(StatusCode::FORBIDDEN, &error),
            error => Self::from_error(StatusCode::UNPROCESSABLE_ENTITY, &error),
        }
    }
}

impl From<AccountError> for PageError {
    fn from(error: AccountError) -> Self {
        let status = match error {
            AccountError::Provisioning(error) => return error.into(),
            AccountError::WrongPassword | AccountError::NotInvited | AccountError::InvalidLink => StatusCode::FORBIDDEN,
            AccountError::PasswordChanged => StatusCode::CONFLICT,
            AccountError::InvalidPassword => StatusCode::UNPROCESSABLE_ENTITY,
            AccountError::Throttled { .. } | AccountError::Busy => StatusCode::TOO_MANY_REQUESTS,
        };
        Self::from_error(status, &error)
    }
}
