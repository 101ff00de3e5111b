//! The variables that a server's runtime needs in order to start. It inherits no others.

use std::path::{Path, PathBuf};
use std::process::Command;

const INHERITED_NAMES: [&str; 18] = [
    "PATH",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "USER",
    "LOGNAME",
    "SHELL",
    "LD_LIBRARY_PATH",
    "JAVA_HOME",
    "DOTNET_ROOT",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "SYSTEMROOT",
    "COMSPEC",
    "PATHEXT",
];
/// A package's cache key includes its registry, so a package runner needs these even when it is offline.
const REGISTRY_NAMES: [&str; 6] =
    ["NPM_CONFIG_REGISTRY", "UV_INDEX", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_NATIVE_TLS", "PIP_INDEX_URL"];
const PROXY_NAMES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
/// Version managers and package runners find these through the home directory, which the server does not get.
const HOME_PATHS: [(&str, &str); 7] = [
    ("PYTHONUSERBASE", ".local"),
    ("PYENV_ROOT", ".pyenv"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("NPM_CONFIG_USERCONFIG", ".npmrc"),
    ("UV_CONFIG_FILE", ".config/uv/uv.toml"),
];
const STATE_NAMES: [&str; 7] =
    ["HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"];
const TEMPORARY_NAMES: [&str; 4] = ["TMPDIR", "TEMP", "TMP", "XDG_CACHE_HOME"];
const CACHE_NAMES: [&str; 6] =
    ["NPM_CONFIG_CACHE", "UV_CACHE_DIR", "UV_TOOL_DIR", "PIPX_HOME", "BUN_INSTALL_CACHE_DIR", "NODE_COMPILE_CACHE"];

pub(super) struct RuntimeEnvironment<'a> {
    pub state_directory: &'a Path,
    pub temporary_directory: &'a Path,
    /// All trials share it.
    pub cache_directory: &'a Path,
    pub uses_package_runner: bool,
    pub is_downloading: bool,
}

impl RuntimeEnvironment<'_> {
    pub fn apply_to(&self, command: &mut Command) {
        for (name, _) in std::env::vars_os() {
            let is_listed = |names: &[&str]| names.iter().any(|listed| name.eq_ignore_ascii_case(listed));
            let is_inherited = is_listed(&INHERITED_NAMES)
                || self.uses_package_runner && is_listed(&REGISTRY_NAMES)
                || self.is_downloading && is_listed(&PROXY_NAMES);
            if !is_inherited {
                command.env_remove(name);
            }
        }
        for (name, relative_path) in HOME_PATHS {
            let path = std::env::var_os(name).map(Into::into).or_else(|| Some(dirs::home_dir()?.join(relative_path)));
            command.envs(path.filter(|path| path.exists()).map(|path| (name, path)));
        }
        command.current_dir(self.state_directory);
        command.envs(STATE_NAMES.map(|name| (name, self.state_directory)));
        command.envs(TEMPORARY_NAMES.map(|name| (name, self.temporary_directory)));
        command.envs(CACHE_NAMES.map(|name| (name, get_cache_path(self.cache_directory, name))));
        if self.uses_package_runner {
            command.env("UV_PYTHON_INSTALL_DIR", self.cache_directory.join("python"));
            command.envs(["NPM_CONFIG_UPDATE_NOTIFIER", "NPM_CONFIG_AUDIT"].map(|name| (name, "false")));
            command.envs(["NPM_CONFIG_OFFLINE", "UV_OFFLINE"].map(|name| (name, (!self.is_downloading).to_string())));
        }
    }
}

/// Returns the value of the variable `name`, which is one of `CACHE_NAMES`.
pub(super) fn get_cache_path(cache_directory: &Path, name: &str) -> PathBuf {
    cache_directory.join(name.to_lowercase())
}
