//! Copies a package that the user's `npx` has installed into a run's temporary cache, which saves its download.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde_json::Value;
use walkdir::WalkDir;

/// npm writes this file after the other files in `node_modules`.
const HIDDEN_LOCKFILE: &str = "node_modules/.package-lock.json";

/// Copies the installation for the `npx` command `command_line` into the npm cache `destination`, if there is one.
pub(super) fn copy_cached_package(command_line: &[String], destination: &Path) -> io::Result<()> {
    let variable = env::vars_os().find(|(name, _)| name.eq_ignore_ascii_case("npm_config_cache"));
    let user_cache = variable.map(|(_, path)| path.into()).or_else(|| Some(dirs::home_dir()?.join(".npm")));
    match user_cache.and_then(|cache: PathBuf| find_installation(&cache, command_line)) {
        Some(source) => {
            copy_installation(&source, &destination.join("_npx").join(source.file_name().unwrap_or_default()))
        }
        None => Ok(()),
    }
}

fn find_installation(cache: &Path, command_line: &[String]) -> Option<PathBuf> {
    let is_requested = |package: &Value| command_line.iter().any(|word| package == word.trim_prefix("--package="));
    let has_requested_packages = |directory: &Path| {
        let manifest: Value = serde_json::from_slice(&fs::read(directory.join("package.json")).ok()?).ok()?;
        let packages = manifest["_npx"]["packages"].as_array()?;
        Some(!packages.is_empty() && packages.iter().all(is_requested))
    };
    let mut directories = fs::read_dir(cache.join("_npx")).ok()?.flatten().map(|entry| entry.path());
    directories.find(|directory| has_requested_packages(directory) == Some(true) && is_unmodified(directory))
}

/// A server can store the user's data beside its code, and that must reach no trial.
fn is_unmodified(installation: &Path) -> bool {
    let get_modification_time = |path: &Path| path.symlink_metadata().and_then(|metadata| metadata.modified()).ok();
    let Some(installed_at) = get_modification_time(&installation.join(HIDDEN_LOCKFILE)) else { return false };
    let mut entries = WalkDir::new(installation.join("node_modules")).min_depth(1).into_iter();
    entries.all(|entry| {
        entry.ok().and_then(|entry| get_modification_time(entry.path())).is_some_and(|time| time <= installed_at)
    })
}

/// Keeps symbolic links, since a program in `.bin` finds its imports through its target.
fn copy_installation(source: &Path, destination: &Path) -> io::Result<()> {
    for entry in WalkDir::new(source.join("node_modules")) {
        let entry = entry?;
        let target = destination.join(entry.path().strip_prefix(source).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.path_is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(entry.path())?, target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    ["package.json", HIDDEN_LOCKFILE]
        .into_iter()
        .try_for_each(|name| fs::copy(source.join(name), destination.join(name)).map(drop))
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    fn create_cache() -> (tempfile::TempDir, PathBuf) {
        let cache = tempfile::tempdir().unwrap();
        let installation = cache.path().join("_npx/0a1b");
        fs::create_dir_all(installation.join("node_modules/notes")).unwrap();
        fs::write(installation.join("node_modules/notes/index.js"), "code").unwrap();
        std::os::unix::fs::symlink("notes/index.js", installation.join("node_modules/link")).unwrap();
        fs::write(installation.join("package.json"), r#"{"_npx": {"packages": ["notes@1.0.0"]}}"#).unwrap();
        fs::write(installation.join(HIDDEN_LOCKFILE), "{}").unwrap();
        (cache, installation)
    }

    fn find_package(cache: &Path, package: &str) -> Option<PathBuf> {
        find_installation(cache, &["npx", "-y", package].map(String::from))
    }

    #[test]
    fn only_the_requested_version_is_found() {
        let (cache, installation) = create_cache();
        assert_eq!(find_package(cache.path(), "notes@1.0.0"), Some(installation));
        assert_eq!(find_package(cache.path(), "notes@1.0.1"), None);
    }

    #[test]
    fn installation_that_names_no_package_is_not_used() {
        let (cache, installation) = create_cache();
        fs::write(installation.join("package.json"), r#"{"_npx": {"packages": []}}"#).unwrap();
        assert_eq!(find_package(cache.path(), "notes@1.0.0"), None);
    }

    #[test]
    fn installation_with_a_later_file_is_not_used() {
        let (cache, installation) = create_cache();
        let data_file = fs::File::create(installation.join("node_modules/notes/data.json")).unwrap();
        data_file.set_modified(SystemTime::now() + Duration::from_secs(1)).unwrap();
        assert_eq!(find_package(cache.path(), "notes@1.0.0"), None);
    }

    #[test]
    fn copy_keeps_files_and_links() {
        let (cache, installation) = create_cache();
        let destination = cache.path().join("copy");
        copy_installation(&installation, &destination).unwrap();
        assert_eq!(fs::read_link(destination.join("node_modules/link")).unwrap(), Path::new("notes/index.js"));
        assert_eq!(fs::read_to_string(destination.join("node_modules/link")).unwrap(), "code");
    }
}
