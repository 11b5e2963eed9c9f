//! Replaces a file in one step, so that neither a reader nor a crash finds half of it.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

/// A file's next contents. Dropped unfinished, it leaves the file as it was.
pub struct Replacement {
    next: NamedTempFile,
    target: PathBuf,
}

impl Replacement {
    /// A file that exists keeps its permissions. A new one gets `mode`, less the umask.
    pub fn of(path: &Path, mode: u32) -> io::Result<Self> {
        let target = target(path)?;
        let existing = target.symlink_metadata().ok();
        // Renaming over a device would replace it rather than write to it.
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(io::Error::other("it is not a plain file"));
        }
        let kept = existing.map(|existing| existing.permissions());
        let next = tempfile::Builder::new()
            .permissions(kept.clone().unwrap_or(Permissions::from_mode(mode)))
            .tempfile_in(target.with_file_name("."))?;
        if let Some(kept) = kept {
            // The umask has narrowed them.
            next.as_file().set_permissions(kept)?;
        }
        Ok(Self { next, target })
    }

    pub fn file(&self) -> &File {
        self.next.as_file()
    }

    pub fn finish(self) -> io::Result<()> {
        self.file().sync_all()?;
        self.next.persist(self.target)?;
        Ok(())
    }
}

/// The file that is replaced for `path`: a symbolic link stays one.
pub fn target(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path))
}

#[cfg(test)]
mod tests {
    use std::{io::Write, os::unix::fs::symlink};

    use nix::{sys::stat::Mode, unistd::mkfifo};

    use super::*;

    #[test]
    fn a_link_stays_a_link_and_its_file_keeps_its_permissions() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o666)).unwrap();
        symlink(&file, &link).unwrap();

        let next = Replacement::of(&link, 0o600).unwrap();
        next.file().write_all(b"new").unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "old");
        next.finish().unwrap();

        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&file).unwrap(), "new");
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o666);
    }

    #[test]
    fn only_a_plain_file_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        mkfifo(&pipe, Mode::S_IRWXU).unwrap();
        assert!(Replacement::of(&pipe, 0o600).is_err());
    }
}
