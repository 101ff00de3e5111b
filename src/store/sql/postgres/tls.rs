//! Applies libpq's TLS parameters and default certificate files to a connection.

use std::path::PathBuf;

use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::parameters::ConnectionParameters;
use super::tunnel::TlsTunnel;
use crate::store::sql::open_error::OpenError;

/// Applies the TLS parameters to `options`. Also returns a tunnel if sqlx cannot enforce them.
pub(super) fn configure_tls(
    mut options: PgConnectOptions,
    parameters: &ConnectionParameters,
) -> Result<(PgConnectOptions, Option<TlsTunnel>), OpenError> {
    let build_error = |reason: &str| Err(OpenError::InvalidUrl(reason.into()));
    let uses_system_roots = parameters.get("sslrootcert") == Some("system");
    let modes = "disable, allow, prefer, require, verify-ca or verify-full";
    let mode = match parameters.parse("sslmode", modes)? {
        // sqlx never tries TLS under `allow`.
        Some(PgSslMode::Allow) => PgSslMode::Prefer,
        Some(mode) => mode,
        None if uses_system_roots => PgSslMode::VerifyFull,
        None if parameters.get("requiressl").is_some_and(|value| value.starts_with('1')) => PgSslMode::Require,
        None => PgSslMode::Prefer,
    };
    let verifies_host_name = matches!(mode, PgSslMode::VerifyFull);
    if uses_system_roots && !verifies_host_name {
        return build_error(
            "sslrootcert=system requires sslmode=verify-full, since anyone can get a public certificate",
        );
    }
    // libpq uses no TLS on a Unix socket, whatever the mode.
    if matches!(mode, PgSslMode::Disable) || options.get_socket().is_some() || options.get_host().starts_with('/') {
        return Ok((options.ssl_mode(PgSslMode::Disable), None));
    }

    let get_path = |name| parameters.get(name).map(PathBuf::from);
    let client_certificate = get_path("sslcert").or_else(|| find_default_file("postgresql.crt"));
    let client_identity = match (client_certificate, get_path("sslkey").or_else(|| find_default_file("postgresql.key")))
    {
        (Some(_), None) => return build_error("sslcert requires sslkey"),
        (certificate, key) => certificate.zip(key),
    };
    let requires_tls = !matches!(mode, PgSslMode::Prefer);
    // Under `prefer`, libpq falls back to plaintext if the default file's check fails.
    let root_certificates = get_path("sslrootcert").or_else(|| find_default_file("root.crt").filter(|_| requires_tls));

    if let Some(root_certificates) = root_certificates.filter(|_| !uses_system_roots) {
        if find_default_file("root.crl").is_some() {
            return build_error("libpq's root.crl is not supported: certificate revocation lists are not checked");
        }
        let address = parameters.parse("hostaddr", "an IP address")?;
        return Ok((
            options,
            Some(TlsTunnel { address, root_certificates, client_identity, requires_tls, verifies_host_name }),
        ));
    }
    if matches!(mode, PgSslMode::VerifyCa) {
        return build_error(
            "sslmode=verify-ca requires sslrootcert=FILE; for a public authority, use sslmode=verify-full",
        );
    }
    if let Some((certificate, key)) = client_identity {
        options = options.ssl_client_cert(certificate).ssl_client_key(key);
    }
    // The empty list replaces PGSSLROOTCERT, which sqlx would open as a file even if it is `system`.
    Ok((options.ssl_mode(mode).ssl_root_cert_from_pem(Vec::new()), None))
}

fn find_default_file(name: &str) -> Option<PathBuf> {
    let directory =
        if cfg!(windows) { dirs::config_dir()?.join("postgresql") } else { dirs::home_dir()?.join(".postgresql") };
    Some(directory.join(name)).filter(|path| path.exists())
}
