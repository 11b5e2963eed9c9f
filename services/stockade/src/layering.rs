//! Holds the line that nothing flows from a cache into a decision.

use std::{collections::BTreeSet, fs, path::Path};

/// The names that follow `root::` in `source`, alone or at the top of a `{ .. }` group.
fn names_under<'a>(root: &str, source: &'a str) -> BTreeSet<&'a str> {
    let first_word = |text: &'a str| {
        text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    };
    let mut names = BTreeSet::new();
    for path in source.split(&format!("{root}::")).skip(1) {
        names.insert(first_word(path));
        let mut depth = 0;
        for (at, character) in path.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => _ = names.insert(first_word(&path[at + 1..])),
                _ => {}
            }
        }
    }
    names.remove("");
    names
}

/// The crate's modules that are named in `folder`, which is `depth` modules below the crate's root.
fn modules_used(folder: &Path, depth: usize) -> BTreeSet<String> {
    let mut used = BTreeSet::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            used.extend(modules_used(&path, depth + 1));
            continue;
        }
        let source = fs::read_to_string(&path).unwrap();
        let upwards = vec!["super"; depth + usize::from(!path.ends_with("mod.rs"))].join("::");
        for root in ["crate", &upwards] {
            used.extend(names_under(root, &source).into_iter().map(String::from));
        }
    }
    used
}

#[test]
fn imports_are_found_however_they_are_grouped() {
    let source = "use std::sync; use crate::{a::{feed, B}, cache::C,\n d}; crate::display::show();";
    assert_eq!(Vec::from_iter(names_under("crate", source)), ["a", "cache", "d", "display"]);
}

#[test]
fn the_authority_imports_no_part_of_the_read_path() {
    let used = modules_used(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/authority"), 1);
    assert!(used.contains("store"), "{used:?}");
    for module in ["display", "sync", "cache", "feed"] {
        assert!(!used.contains(module), "authority imports {module}");
    }
}
