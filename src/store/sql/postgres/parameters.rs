//! libpq's connection parameters: where each is read from, and which values are supported.
//!
//! sqlx ignores a parameter or a `PG*` value that it does not know, even one that requests a check.
//! Every parameter is therefore classified here, and an unsupported one is an error.

use std::collections::BTreeMap;
use std::env::{self, VarError};
use std::str::FromStr;

use url::Url;

use self::ParameterSupport::{Driver, Ignored, Only, Parsed};
use crate::store::sql::open_error::OpenError;

#[derive(Clone, Copy)]
enum ParameterSupport {
    /// sqlx implements the parameter.
    Driver,
    /// This crate implements the parameter.
    Parsed,
    /// The parameter requests no guarantee, or applies only to an unsupported feature.
    Ignored,
    /// The values that need no implementation, and the reason for rejecting the others.
    Only(&'static [&'static str], &'static str),
}

const NO_CHANNEL_BINDING: &str =
    "channel binding is not implemented; remove it, and authenticate the server with sslmode=verify-full";
const NO_REVOCATION_LISTS: &str = "certificate revocation lists are not checked";
const TLS_VERSIONS: &str = "TLS 1.2 and TLS 1.3 are always both offered";

/// Each parameter's name, its environment variable, and its support.
const PARAMETERS: &[(&str, Option<&str>, ParameterSupport)] = &[
    ("application_name", Some("PGAPPNAME"), Driver),
    ("channel_binding", Some("PGCHANNELBINDING"), Only(&["disable", "prefer"], NO_CHANNEL_BINDING)),
    ("client_encoding", None, Ignored),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT"), Parsed),
    ("dbname", Some("PGDATABASE"), Driver),
    ("fallback_application_name", None, Parsed),
    ("gssdelegation", None, Ignored),
    ("gssencmode", Some("PGGSSENCMODE"), Only(&["disable", "prefer"], "GSSAPI is not implemented")),
    ("gsslib", None, Ignored),
    ("host", Some("PGHOST"), Driver),
    ("hostaddr", Some("PGHOSTADDR"), Driver),
    ("keepalives", None, Ignored),
    ("keepalives_count", None, Ignored),
    ("keepalives_idle", None, Ignored),
    ("keepalives_interval", None, Ignored),
    ("krbsrvname", None, Ignored),
    ("load_balance_hosts", None, Ignored),
    ("max_protocol_version", None, Ignored),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION"), Only(&["3.0"], "only protocol 3.0 is implemented")),
    ("options", Some("PGOPTIONS"), Driver),
    ("passfile", None, Only(&[], "set PGPASSFILE to the file's path")),
    ("password", Some("PGPASSWORD"), Driver),
    ("port", Some("PGPORT"), Driver),
    ("require_auth", Some("PGREQUIREAUTH"), Only(&[], "the authentication method cannot be restricted")),
    ("requirepeer", Some("PGREQUIREPEER"), Only(&[], "the owner of the server's socket is not checked")),
    ("requiressl", Some("PGREQUIRESSL"), Parsed),
    ("service", Some("PGSERVICE"), Only(&[], "service files are not read; put their settings in the URL")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION"), Only(&["TLSv1.3"], TLS_VERSIONS)),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION"), Only(&["TLSv1", "TLSv1.1", "TLSv1.2"], TLS_VERSIONS)),
    ("sslcert", Some("PGSSLCERT"), Parsed),
    ("sslcertmode", Some("PGSSLCERTMODE"), Only(&["allow"], "a client certificate is sent if the server requests one")),
    ("sslcompression", None, Ignored),
    ("sslcrl", Some("PGSSLCRL"), Only(&[], NO_REVOCATION_LISTS)),
    ("sslcrldir", Some("PGSSLCRLDIR"), Only(&[], NO_REVOCATION_LISTS)),
    ("sslkey", Some("PGSSLKEY"), Parsed),
    ("sslmode", Some("PGSSLMODE"), Parsed),
    ("sslnegotiation", Some("PGSSLNEGOTIATION"), Only(&["postgres"], "direct TLS negotiation is not implemented")),
    ("sslpassword", None, Only(&[], "sslkey must not be encrypted")),
    ("sslrootcert", Some("PGSSLROOTCERT"), Parsed),
    ("sslsni", Some("PGSSLSNI"), Only(&["1"], "the host name is always sent")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS"), Parsed),
    ("tcp_user_timeout", None, Ignored),
    ("user", Some("PGUSER"), Driver),
];

/// The effective value of each parameter, with the name of the parameter or variable that set it.
pub(super) struct ConnectionParameters(BTreeMap<&'static str, (&'static str, String)>);

impl ConnectionParameters {
    /// The URL takes precedence over the environment, and an empty value is unset. Also returns
    /// `url` with only the parameters that sqlx implements.
    pub fn from_url_and_environment(url: &Url) -> Result<(Self, Url), OpenError> {
        let (mut values, mut driver_url) = (BTreeMap::new(), url.clone());
        driver_url.set_query(None);
        for (index, (name, value)) in url.query_pairs().enumerate() {
            // libpq accepts JDBC's spelling.
            let (name, value) =
                if name == "ssl" && value == "true" { ("sslmode", "require") } else { (&*name, &*value) };
            let Some(&(name, _, support)) = PARAMETERS.iter().find(|parameter| parameter.0 == name) else {
                // After an unescaped delimiter, the name is a part of the password.
                return Err(OpenError::InvalidUrl(format!("parameter {} of the URL is unknown", index + 1)));
            };
            if !value.is_empty() {
                values.insert(name, (name, value.to_owned()));
                if matches!(support, Driver) {
                    driver_url.query_pairs_mut().append_pair(name, value);
                }
            }
        }
        for &(name, variable, support) in PARAMETERS {
            if let Some(variable) = variable.filter(|_| !values.contains_key(name)) {
                match env::var(variable) {
                    Ok(value) if !value.is_empty() => _ = values.insert(name, (variable, value)),
                    Err(VarError::NotUnicode(_)) => {
                        return Err(OpenError::InvalidUrl(format!("{variable} is not UTF-8")));
                    }
                    _ => {}
                }
            }
            if let (Only(supported, reason), Some((source, value))) = (support, values.get(name))
                && !supported.contains(&value.as_str())
            {
                return Err(OpenError::InvalidUrl(format!("{source} is not supported: {reason}")));
            }
        }
        Ok((Self(values), driver_url))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|(_, value)| value.as_str())
    }

    pub fn parse<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>, OpenError> {
        self.get(name).map(|value| value.parse().map_err(|_| self.build_value_error(name, expected))).transpose()
    }

    /// The error for a parameter that is set, and is not `expected`.
    pub fn build_value_error(&self, name: &str, expected: &str) -> OpenError {
        OpenError::InvalidUrl(format!("{} must be {expected}", self.0[name].0))
    }
}
