//! Writing files whole or not at all, and telling whether two paths are one file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Whatever happens, the path has either its old content or all of the new. An error names it.
pub fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let written = scratch(folder_of(path)).and_then(|file| {
        let mut buffered = BufWriter::new(file.as_file());
        fill(&mut buffered)?;
        buffered.into_inner()?.sync_data()?;
        Ok(file.persist(path).map(drop)?)
    });
    written.map_err(|error| named(path, &error))
}

pub fn named(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("`{}`: {error}", path.display()))
}

/// A hidden file, which disappears unless it is given a name.
pub fn scratch(folder: &Path) -> io::Result<NamedTempFile> {
    // Opened in the usual way, since `tempfile` would keep it from the other users who may read the folder.
    tempfile::Builder::new().prefix(".grapeshot-").make_in(folder, |path| File::create_new(path))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Where a file is or would be, with links followed as far as they lead.
pub fn resolve(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
    let path = std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS).last().unwrap_or_default();
    folder_of(&path).canonicalize().ok().zip(path.file_name()).map_or(path.clone(), |(folder, name)| folder.join(name))
}

/// Neither need exist.
pub fn are_one(a: &Path, b: &Path) -> bool {
    resolve(a) == resolve(b) || (a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false))
}
