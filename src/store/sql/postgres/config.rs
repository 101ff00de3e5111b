//! Builds a connection from a `postgres://` URL and the `PG*` environment variables.

use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, io};

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, PgConnection};
use url::Url;

use super::parameters::ConnectionParameters;
use super::tls::configure_tls;
use super::tunnel::TlsTunnel;
use crate::store::sql::open_error::OpenError;

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// The connection settings for a PostgreSQL server. `Display` prints the server's address, without credentials.
#[derive(Clone)]
pub struct PostgresConfig {
    options: PgConnectOptions,
    tunnel: Option<TlsTunnel>,
    connect_timeout: Duration,
    /// A query for whether a session satisfies `target_session_attrs`.
    session_check: Option<&'static str>,
}

impl FromStr for PostgresConfig {
    type Err = OpenError;

    fn from_str(text: &str) -> Result<Self, OpenError> {
        let (parameters, driver_url) = ConnectionParameters::from_url_and_environment(&parse_url(text)?)?;
        // sqlx would replace an invalid variable with its default, and connect to another server.
        parameters.parse::<u16>("port", "a port number")?;
        let address: Option<IpAddr> = parameters.parse("hostaddr", "an IP address")?;
        let mut options =
            PgConnectOptions::from_url(&driver_url).map_err(|error| OpenError::InvalidUrl(error.to_string()))?;
        if let Some(address) = address.filter(|_| options.get_host().starts_with('/')) {
            options = options.host(&address.to_string());
        }
        let name = parameters.get("application_name").or(parameters.get("fallback_application_name"));
        // PgBouncer rejects `extra_float_digits`, and no column is a float.
        let options = options.application_name(name.unwrap_or("redeal")).extra_float_digits(None);
        let (options, tunnel) = configure_tls(options.disable_statement_logging(), &parameters)?;

        let connect_timeout = match parameters.parse::<i32>("connect_timeout", "a whole number of seconds")? {
            None => DEFAULT_CONNECT_TIMEOUT,
            Some(..=0) => Duration::MAX,
            Some(seconds) => Duration::from_secs(seconds.unsigned_abs().into()),
        };
        let session_check = match parameters.get("target_session_attrs") {
            None | Some("any") => None,
            Some("primary") => Some("SELECT NOT pg_is_in_recovery()"),
            Some("read-write") => Some("SELECT current_setting('transaction_read_only') = 'off'"),
            Some(_) => return Err(parameters.build_value_error("target_session_attrs", "any, primary or read-write")),
        };
        Ok(Self { options, tunnel, connect_timeout, session_check })
    }
}

fn parse_url(text: &str) -> Result<Url, OpenError> {
    let hint = "percent-encode any / ? # or @ in the password";
    let url = Url::parse(text).map_err(|error| OpenError::InvalidUrl(format!("{error}; {hint}")))?;
    if !url.has_authority() {
        return Err(OpenError::InvalidUrl("the URL must begin with postgres://".into()));
    }
    // An unescaped / or # ends the authority early, so part of the password would be parsed as the address.
    if url.path().contains('@') || url.fragment().is_some() {
        return Err(OpenError::InvalidUrl(hint.into()));
    }
    Ok(url)
}

impl PostgresConfig {
    /// Opens a connection that has the server's default settings.
    pub async fn connect(&self) -> sqlx::Result<PgConnection> {
        let message = || format!("no connection within connect_timeout ({} s)", self.connect_timeout.as_secs());
        let result = tokio::time::timeout(self.connect_timeout, Box::pin(self.connect_without_timeout())).await;
        result.map_err(|_| io::Error::new(io::ErrorKind::TimedOut, message()))?
    }

    async fn connect_without_timeout(&self) -> sqlx::Result<PgConnection> {
        let mut connection = match &self.tunnel {
            Some(tunnel) => tunnel.connect(&self.options).await?,
            None => self.options.connect().await?,
        };
        if let Some(query) = self.session_check
            && !sqlx::query_scalar::<_, bool>(query).fetch_one(&mut connection).await?
        {
            return Err(sqlx::Error::Configuration("the server does not satisfy target_session_attrs".into()));
        }
        Ok(connection)
    }
}

impl fmt::Display for PostgresConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.options.get_socket() {
            Some(directory) => directory.display().fmt(f),
            None => write!(f, "{}:{}", self.options.get_host(), self.options.get_port()),
        }
    }
}
