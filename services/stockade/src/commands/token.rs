//! `stockade token`: edits the tokens file, and needs no running service.

use std::{
    fs::{self, File},
    io::{self, Write},
    num::NonZeroU32,
    os::unix::fs::{MetadataExt, fchown},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use clap::{ArgGroup, Args, Subcommand};
use stockade_cli::{
    grid, print,
    replacement::{self, Replacement},
};
use stockade_core::{Label, OwnerId, WarehouseId};

use crate::access::{
    Digest, Role,
    file::{Entry, Scope, TokensFile},
    new_token,
};

#[derive(Args)]
pub struct Token {
    /// The tokens file
    #[arg(long, global = true, env = "STOCKADE_TOKENS_FILE", value_name = "FILE")]
    tokens_file: Option<PathBuf>,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Add a token to the file and print it; it cannot be shown again
    Create(Create),
    /// Show each token's name and grants
    List {
        /// Print one JSON object a token
        #[arg(long)]
        json: bool,
    },
    /// Take a token out of the file
    Revoke { name: Label },
}

#[derive(Args)]
#[command(group(ArgGroup::new("owner_scope").args(["owner", "all_owners"]).required(true)))]
#[command(group(ArgGroup::new("warehouse_scope").args(["warehouse", "all_warehouses"]).required(true)))]
struct Create {
    /// What the ledger records as the caller
    name: Label,
    /// What it may do; repeat the flag, or separate roles with commas
    #[arg(long, required = true, value_delimiter = ',')]
    role: Vec<Role>,
    /// An owner that it may touch; repeat the flag for more
    #[arg(long)]
    owner: Vec<OwnerId>,
    /// Every owner, present and future
    #[arg(long)]
    all_owners: bool,
    /// A warehouse that it may touch; repeat the flag for more
    #[arg(long)]
    warehouse: Vec<WarehouseId>,
    /// Every warehouse, present and future
    #[arg(long)]
    all_warehouses: bool,
    /// Calls a second that it may make to each replica
    #[arg(long, value_name = "CALLS")]
    rate_limit: Option<NonZeroU32>,
}

impl Token {
    pub fn run(self) -> anyhow::Result<()> {
        let path = (self.tokens_file)
            .context("name the tokens file with --tokens-file or STOCKADE_TOKENS_FILE")?;
        match self.action {
            Action::Create(create) => create.run(&path),
            Action::List { json } => list(&read(&path)?, json),
            Action::Revoke { name } => {
                edit(&path, |tokens| {
                    let found = tokens.iter().position(|entry| entry.name == name);
                    tokens.remove(found.with_context(|| format!("no token is named {name}"))?);
                    Ok(())
                })?;
                print(format_args!("Revoked {name}."))
            }
        }
    }
}

impl Create {
    fn run(self, path: &Path) -> anyhow::Result<()> {
        let token = new_token()?;
        let entry = Entry {
            name: self.name,
            sha256: Digest::of(token.as_bytes()),
            roles: self.role,
            owners: if self.all_owners { Scope::All } else { Scope::Only(self.owner) },
            warehouses: if self.all_warehouses { Scope::All } else { Scope::Only(self.warehouse) },
            rate_limit: self.rate_limit,
        };
        edit(path, |tokens| {
            let name = &entry.name;
            ensure!(
                tokens.iter().all(|other| other.name != *name),
                "a token is already named {name}: revoke it, or choose another name"
            );
            tokens.push(entry);
            Ok(())
        })?;
        eprintln!("Keep this token: {} holds only its hash.", path.display());
        print(token)
    }
}

fn list(file: &TokensFile, json: bool) -> anyhow::Result<()> {
    if json {
        return file.tokens.iter().try_for_each(|entry| print(serde_json::to_string(entry)?));
    }
    let rows = file.tokens.iter().map(|entry| {
        vec![
            entry.name.to_string(),
            Role::join(&entry.roles, ", "),
            entry.owners.to_string(),
            entry.warehouses.to_string(),
            entry.rate_limit.map_or_default(|rate| format!("{rate}/s")),
        ]
    });
    let table = grid(&["NAME", "ROLES", "OWNERS", "WAREHOUSES", "RATE LIMIT"], rows);
    print(if table.is_empty() { "There are no tokens." } else { &table })
}

fn read(path: &Path) -> anyhow::Result<TokensFile> {
    (fs::read(path).map_err(Into::into).and_then(|bytes| TokensFile::parse(&bytes)))
        .with_context(|| format!("cannot use the tokens file {}", path.display()))
}

fn edit(
    path: &Path,
    change: impl FnOnce(&mut Vec<Entry>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let cannot_write = || format!("cannot write the tokens file {}", path.display());
    let target = replacement::target(path)?;
    let folder = target.parent().with_context(cannot_write)?;
    // The folder is what is locked, since the file is replaced.
    let lock = File::open(folder).with_context(cannot_write)?;
    lock.lock().with_context(cannot_write)?;

    let existing = fs::metadata(&target).ok();
    let is_new = existing.as_ref().is_none_or(|existing| existing.len() == 0);
    let mut file = if is_new { TokensFile::default() } else { read(path)? };
    change(&mut file.tokens)?;
    let text = serde_norway::to_string(&file)?;
    TokensFile::parse(text.as_bytes())?;

    let replace = || -> io::Result<()> {
        let next = Replacement::of(&target, 0o600)?;
        if let Some(existing) = &existing {
            fchown(next.file(), Some(existing.uid()), Some(existing.gid()))?;
        }
        next.file().write_all(text.as_bytes())?;
        next.finish()?;
        lock.sync_all()
    };
    replace().with_context(cannot_write)
}
