//! Applies the migrations that are embedded in the program, and checks that they have been.

use anyhow::Context;
use sqlx::{
    Connection as _, SqlStr,
    migrate::{Migration, MigrationType, Migrator},
};

use super::{
    connect::{Role, Target},
    error::{Error, NOT_MIGRATED, Result},
    pool::Connection,
    query::query,
};

/// Each one's name and text, in order from number 1.
const MIGRATIONS: &[(&str, &str)] = &[
    ("stock", include_str!("../../migrations/0001_stock.sql")),
    ("commit", include_str!("../../migrations/0002_commit.sql")),
    ("feed", include_str!("../../migrations/0003_feed.sql")),
    ("views", include_str!("../../migrations/0004_views.sql")),
    ("format", include_str!("../../migrations/0005_format.sql")),
    ("floor", include_str!("../../migrations/0006_floor.sql")),
    ("orders", include_str!("../../migrations/0007_orders.sql")),
];

fn migrator() -> Migrator {
    let migrations = (1..).zip(MIGRATIONS).map(|(version, &(name, sql))| {
        Migration::new(version, name.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    let mut migrator = Migrator::with_migrations(migrations.collect());
    migrator.create_schema("stockade");
    // By default, the table would land in whichever schema the role looks in first.
    migrator.dangerous_set_table_name("stockade.migrations");
    // After a rollback, the database has migrations that this release does not.
    migrator.set_ignore_missing(true);
    migrator
}

/// A second run waits for the first and then finds nothing to do.
pub async fn migrate(url: &str) -> anyhow::Result<()> {
    let target = Target::parse(url, Role::Primary).context("the database URL")?;
    let mut connection = target.connect().await.context("cannot connect to the database")?;
    migrator()
        .run_direct(None, &mut connection, false)
        .await
        .context("cannot migrate the database")?;
    Ok(connection.close().await?)
}

impl Connection<'_> {
    /// Fails unless every migration of this release is applied. Later ones may be, during a rollout.
    pub async fn check_migrated(&mut self) -> Result<()> {
        let find = query("SELECT FROM stockade.migrations WHERE success AND version = $newest");
        let applied =
            self.all::<()>(find.bind("newest", MIGRATIONS.len().cast_signed() as i64)).await?;
        if applied.is_empty() { Err(Error::Unavailable(NOT_MIGRATED.into())) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_is_embedded() {
        let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/migrations")).unwrap();
        let mut files: Vec<_> = folder.map(|file| file.unwrap().file_name()).collect();
        files.sort();
        let embedded = (1..).zip(MIGRATIONS).map(|(n, (name, _))| format!("{n:04}_{name}.sql"));
        assert_eq!(files, embedded.map(std::ffi::OsString::from).collect::<Vec<_>>());
    }
}
