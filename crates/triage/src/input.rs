//! Tells inputs apart by their content.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use wavetrap_hrr::Archive;

use crate::Error;

/// Enough for `job/node/rank.hrr`, and little enough that a slip such as `/` ends soon.
const MAX_DEPTH: usize = 3;

/// The user's paths by kind, with folders opened and repeats dropped.
#[derive(Default)]
pub(crate) struct Inputs {
    pub archives: Vec<PathBuf>,
    /// Every other file, and `-` for stdin.
    pub logs: Vec<PathBuf>,
}

impl Inputs {
    pub fn sort(paths: &[PathBuf]) -> Result<Self, Error> {
        let mut inputs = Self::default();
        for path in paths {
            match path == "-" {
                true => inputs.logs.push(path.clone()),
                false => inputs.add(path, 0)?,
            }
        }
        let mut seen = HashSet::new();
        for list in [&mut inputs.archives, &mut inputs.logs] {
            list.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
        }
        Ok(inputs)
    }

    fn add(&mut self, path: &Path, depth: usize) -> Result<(), Error> {
        let unreadable = |cause| Error::Input(path.to_owned(), cause);
        // A link that the user named is followed. One found in a folder could lead anywhere.
        let metadata = if depth == 0 {
            fs::metadata(path)
        } else {
            fs::symlink_metadata(path)
        };
        let metadata = metadata.map_err(unreadable)?;
        if !metadata.is_symlink() && Archive::is_at(path) {
            self.archives.push(path.to_owned());
        } else if metadata.is_dir() && depth < MAX_DEPTH {
            for child in children(path).map_err(unreadable)? {
                self.add(&child, depth + 1)?;
            }
        } else {
            self.logs.push(path.to_owned());
        }
        Ok(())
    }
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
