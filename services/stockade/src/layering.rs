//! Tests the shape of the code: imports point down, and no files import each other in a circle.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

/// A module may import those in later rows, and none beside it. So nothing flows from a cache into a
/// decision: `authority` is below everything that reads one.
const LAYERS: &[&[&str]] = &[
    &["commands"],
    &["server", "dev"],
    &["grpc"],
    &["app", "access"],
    &["planner"],
    &["admin", "delivery", "display", "housekeeping"],
    &["context"],
    &["cache"],
    &["feed"],
    &["authority"],
    &["wire"],
    &["store"],
    &["crypto", "metrics", "periodic", "settings", "telemetry", "trouble"],
];

/// A module's path from the root of its crate.
type Module = Vec<String>;

/// Every path that a `use` tree such as `a::{b, c::D}` names.
fn paths(tree: &str) -> Vec<Vec<String>> {
    let (mut found, mut open, mut path) = (Vec::new(), Vec::new(), Vec::new());
    let spaced = tree.replace("::", " ").replace(" as ", " @").replace('{', " { ");
    for word in spaced.replace('}', " , } ").replace(',', " , ").split_whitespace().chain([","]) {
        match word {
            "{" => open.push(path.len()),
            "}" => path.truncate({
                open.pop();
                open.last().copied().unwrap_or(0)
            }),
            "," if path.len() > open.last().copied().unwrap_or(0) => {
                found.push(path.clone());
                path.truncate(open.last().copied().unwrap_or(0));
            }
            "," => {}
            _ => path.extend((!word.starts_with('@')).then(|| word.to_owned())),
        }
    }
    found
}

/// The source of each module of a crate, without its tests.
struct Sources(BTreeMap<Module, String>);

impl Sources {
    fn of(name: &str) -> Self {
        let mut sources = Self(BTreeMap::new());
        let services = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        sources.read(&services.join(name).join("src"), &[]);
        sources
    }

    fn read(&mut self, folder: &Path, parent: &[String]) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.file_stem().unwrap().to_str().unwrap();
            let module = match name {
                "tests" | "golden" | "layering" | "main" => continue,
                "mod" | "lib" => parent.to_vec(),
                _ => [parent, &[name.to_owned()]].concat(),
            };
            if path.is_dir() {
                self.read(&path, &module);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let source = fs::read_to_string(&path).unwrap();
                let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
                self.0.insert(module, code.to_owned());
            }
        }
    }

    /// The paths in the statements of `module` that start with `keywords`.
    fn statements(&self, module: &Module, keywords: &str) -> Vec<Vec<String>> {
        let statements = self.0[module].split(keywords).skip(1);
        statements.flat_map(|rest| paths(rest.split(';').next().unwrap())).collect()
    }

    /// The module that defines what `path` names in `module`, through any re-exports.
    fn definer(&self, module: &Module, path: &[String]) -> Module {
        let Some((first, rest)) = path.split_first() else { return module.clone() };
        let child = [module, std::slice::from_ref(first)].concat();
        match first.as_str() {
            "crate" => self.definer(&Module::new(), rest),
            "super" => self.definer(&module[..module.len() - 1].to_vec(), rest),
            "self" => self.definer(module, rest),
            _ if self.0.contains_key(&child) => self.definer(&child, rest),
            _ => {
                let exports =
                    ["\npub use ", "\npub(crate) use "].map(|k| self.statements(module, k));
                let mut exports = exports.into_iter().flatten();
                let export = exports.find(|path| path.len() > 1 && path.last() == Some(first));
                export.map_or(module.clone(), |path| self.definer(module, &[&path, rest].concat()))
            }
        }
    }

    /// The modules whose definitions each module imports.
    fn imports(&self) -> BTreeMap<Module, BTreeSet<Module>> {
        let imports = self.0.keys().map(|module| {
            let paths = self.statements(module, "\nuse ").into_iter();
            let own = paths.filter(|path| ["crate", "super", "self"].contains(&path[0].as_str()));
            let definers = own.map(|path| self.definer(module, &path));
            (module.clone(), definers.filter(|definer| definer != module).collect())
        });
        imports.collect()
    }
}

/// The modules that lie on a circle of imports, or between two.
fn in_circles(mut imports: BTreeMap<Module, BTreeSet<Module>>) -> Vec<String> {
    loop {
        let before = imports.clone();
        imports.retain(|module, used| {
            used.iter().any(|other| before.contains_key(other))
                && before.values().any(|used| used.contains(module))
        });
        if imports.len() == before.len() {
            return imports.into_keys().map(|module| module.join("::")).collect();
        }
    }
}

#[test]
fn a_circle_is_found_through_groups_and_re_exports() {
    let sources = [
        ("", "\npub use self::{a::A, b::{B}};"),
        ("a", "\nuse std::{fs, io};\nuse crate::{c::{self as d, C}, B};"),
        ("b", "\nuse super::A;"),
        ("c", ""),
    ];
    let module = |name: &str| name.split_whitespace().map(String::from).collect();
    let sources = Sources(sources.map(|(name, code)| (module(name), code.into())).into());
    assert_eq!(in_circles(sources.imports()), ["a", "b"]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for name in ["stockade", "stockade-cli"] {
        assert_eq!(in_circles(Sources::of(name).imports()), [""; 0]);
    }
}

#[test]
fn imports_point_down() {
    let layer = |module: &Module| LAYERS.iter().position(|row| row.contains(&module[0].as_str()));
    for (module, used) in Sources::of("stockade").imports() {
        for other in used.iter().filter(|other| other[0] != module[0]) {
            assert!(
                layer(&module).unwrap() < layer(other).unwrap(),
                "{module:?} imports {other:?}"
            );
        }
    }
}

#[test]
fn the_store_knows_neither_protobuf_nor_grpc() {
    let Sources(sources) = Sources::of("stockade");
    for (module, code) in sources.iter().filter(|(module, _)| module.starts_with(&["store".into()]))
    {
        for library in ["prost", "stockade_api", "tonic"] {
            assert!(!code.contains(&format!("{library}::")), "{module:?} uses {library}");
        }
    }
}
