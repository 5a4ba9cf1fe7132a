//! Finds the source file that a recording names.
//!
//! The recording may be a stranger's, and the report will be forwarded. So the recorded path is never
//! opened. Only its last part is looked for, only among the regular files beside the archive or
//! under a folder that the user named, and only if it is named like a kernel's source.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use wavetrap_finding::{Excerpt, SourceLine};

const KERNEL_EXTENSIONS: [&str; 14] = [
    "hip", "cu", "cuh", "cl", "c", "cc", "cpp", "cxx", "h", "hh", "hpp", "inc", "inl", "s",
];
/// Triton's kernels are Python, but so are files of settings and keys: the user must ask for these.
const PYTHON_EXTENSION: &str = "py";
const MAX_FILE_BYTES: u64 = 16 << 20;

/// The lines around `line`, from under `source_dir` or else from beside the process's archive.
pub(crate) fn excerpt(
    line: &SourceLine,
    process: &Path,
    source_dir: Option<&Path>,
) -> Option<Excerpt> {
    let recorded = Path::new(&line.file);
    let name = recorded.file_name()?;
    let extension = recorded.extension()?.to_str()?.to_ascii_lowercase();
    let is_kernel = KERNEL_EXTENSIONS.contains(&extension.as_str());
    let file = source_dir
        .filter(|_| is_kernel || extension == PYTHON_EXTENSION)
        .and_then(|folder| under(folder, recorded))
        .or_else(|| is_kernel.then(|| beside(process, name)))?;
    let metadata = fs::symlink_metadata(&file).ok()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return None;
    }
    let bytes = fs::read(&file).ok()?;
    let read_from = Some(file.display().to_string());
    Excerpt::around(line.line, &String::from_utf8_lossy(&bytes), read_from)
}

fn beside(process: &Path, name: &OsStr) -> PathBuf {
    let is_in_root = process
        .file_name()
        .is_some_and(|folder| folder.as_encoded_bytes().starts_with(b"pid-"));
    let archive = process.parent().filter(|_| is_in_root).unwrap_or(process);
    match archive.file_name() {
        Some(_) => archive.with_file_name(name),
        None => archive.join("..").join(name),
    }
}

/// The file whose path ends most like the recorded one. Of two that are equally alike, neither.
fn under(folder: &Path, recorded: &Path) -> Option<PathBuf> {
    let likeness = |path: &Path| {
        let pairs = path.components().rev().zip(recorded.components().rev());
        pairs.take_while(|(ours, theirs)| ours == theirs).count()
    };
    let visible = WalkDir::new(folder).into_iter().filter_entry(|entry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    });
    let files = visible
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let alike = files.map(|entry| (likeness(entry.path()), entry.into_path()));
    let mut alike = Vec::from_iter(alike.filter(|(likeness, _)| *likeness > 0));
    alike.sort();
    let (most, best) = alike.pop()?;
    alike
        .last()
        .is_none_or(|(next, _)| *next < most)
        .then_some(best)
}
