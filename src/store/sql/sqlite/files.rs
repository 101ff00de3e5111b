//! A SQLite database's files: their names, permissions and creation.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::store::sql::open_error::OpenError;

/// Returns the canonical form of `path`, which must be a possible database file. SQLite creates its other
/// files in the directory of a symlink's target, and parses some relative paths as URIs.
pub(in crate::store::sql) fn resolve_existing_file(path: &Path) -> Result<PathBuf, OpenError> {
    let path = match fs::canonicalize(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Err(OpenError::Missing),
        path => path?,
    };
    // SQLite would treat a one-byte file as empty, and overwrite it.
    if !path.is_file() || path.metadata()?.len() == 1 {
        return Err(OpenError::NotRedealDatabase);
    }
    Ok(path)
}

/// Fails if `path` does not exist and one of SQLite's companion files does. SQLite would delete that file,
/// although a WAL may hold the only copy of a moved database's latest commits.
pub(in crate::store::sql) fn check_no_orphaned_files(path: &Path) -> Result<(), OpenError> {
    let companions = ["-wal", "-shm", "-journal"].map(|suffix| append_suffix(path, suffix));
    let companion = companions.into_iter().find(|companion| companion.symlink_metadata().is_ok());
    // Checked second, since another process may be creating the database, which it does before any companion.
    companion.filter(|_| !path.exists()).map_or(Ok(()), |companion| Err(OpenError::Exists(companion)))
}

/// Creates the file if it does not exist, with mode 0600, so that other users never have access to it.
pub(in crate::store::sql) fn create_private_file(path: &Path) -> io::Result<()> {
    let mut file = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    create_private_directory(get_directory(path))?;
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

pub(in crate::store::sql) fn create_private_directory(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Removes group and other permissions, since the file contains open tables' seeds. A restored copy may
/// have wider permissions, and the `-wal` and `-shm` files inherit its mode.
#[cfg(unix)]
pub(in crate::store::sql) fn restrict_permissions(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    for file in ["", "-wal", "-shm"].map(|suffix| append_suffix(path, suffix)) {
        let restricted = fs::metadata(&file).and_then(|metadata| match metadata.permissions().mode() {
            mode if mode & 0o077 == 0 => Ok(()),
            mode => fs::set_permissions(&file, fs::Permissions::from_mode(mode & 0o700)),
        });
        restricted.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}

/// On other systems, a file inherits its directory's permissions.
#[cfg(not(unix))]
pub(in crate::store::sql) fn restrict_permissions(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Checks `path` without opening it: closing a descriptor releases every POSIX lock that SQLite holds on the file.
pub(in crate::store::sql) fn is_writable(path: &Path) -> bool {
    #[cfg(unix)]
    if rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_err() {
        return false;
    }
    path.metadata().is_ok_and(|metadata| !metadata.permissions().readonly())
}

pub(in crate::store::sql) fn get_directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(in crate::store::sql) fn append_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
