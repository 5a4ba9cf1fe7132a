//! Read-only access to the files of an archive, and to nothing outside it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, ErrorKind, InFile, Result};

/// A folder of an archive.
#[derive(Clone, Debug)]
pub(crate) struct Folder {
    /// As the user spelled it, for messages.
    pub path: PathBuf,
    /// The archive's root with every link resolved. Links may lead anywhere below it.
    root: PathBuf,
}

impl Folder {
    pub fn root(path: &Path) -> Result<Folder> {
        Ok(Folder {
            path: path.to_owned(),
            root: path.canonicalize().in_file(path)?,
        })
    }

    pub fn child(&self, name: impl AsRef<Path>) -> Folder {
        Folder {
            path: self.path.join(name),
            root: self.root.clone(),
        }
    }

    /// Whether there is an entry of this name, be it a broken link.
    pub fn holds(&self, name: &str) -> bool {
        self.path.join(name).symlink_metadata().is_ok()
    }

    /// Opens a regular file, and gives its size.
    pub fn open(&self, name: impl AsRef<Path>) -> Result<(File, u64)> {
        let path = self.path.join(name);
        let resolved = self.resolve(&path)?;
        // Opening a pipe would wait for a writer, and opening a device can act on it.
        if !resolved.metadata().in_file(&path)?.is_file() {
            return Err(Error::new(&path, ErrorKind::NotAFile));
        }
        let mut options = File::options();
        options
            .read(true)
            .custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW);
        let file = options.open(resolved).in_file(&path)?;
        let size = file.metadata().in_file(&path)?.len();
        Ok((file, size))
    }

    /// The entries, in order of name. A folder that is not there has none.
    pub fn entries(&self) -> Result<Vec<(OsString, fs::DirEntry)>> {
        let resolved = match self.resolved() {
            Err(error) if error.is_missing() => return Ok(Vec::new()),
            resolved => resolved?,
        };
        let entries = fs::read_dir(resolved).in_file(&self.path)?;
        let named = entries.map(|entry| entry.map(|entry| (entry.file_name(), entry)));
        let mut entries = named.collect::<io::Result<Vec<_>>>().in_file(&self.path)?;
        entries.sort_by(|left, right| left.0.cmp(&right.0));
        Ok(entries)
    }

    /// Where the folder really is, for writing in it.
    pub fn resolved(&self) -> Result<PathBuf> {
        self.resolve(&self.path)
    }

    fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let resolved = path.canonicalize().in_file(path)?;
        if !resolved.starts_with(&self.root) {
            return Err(Error::new(path, ErrorKind::Escapes));
        }
        Ok(resolved)
    }
}
