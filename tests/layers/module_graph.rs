//! The library's modules and their imports, read from the source.

use std::collections::BTreeMap;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Item, UseTree};
use walkdir::WalkDir;

/// The segments after `crate::`.
pub type ModulePath = Vec<String>;

pub struct ModuleGraph {
    pub modules: BTreeMap<ModulePath, SourceModule>,
}

#[derive(Default)]
pub struct SourceModule {
    pub type_names: Vec<String>,
    /// Every path in the module, as written.
    paths: Vec<Vec<String>>,
    /// The path of each name that a `use` binds, as written.
    bindings: BTreeMap<String, Vec<String>>,
}

impl ModuleGraph {
    pub fn read_source() -> Self {
        let (root, mut modules) = (Path::new(env!("CARGO_MANIFEST_DIR")), BTreeMap::new());
        let entries = ["src", "sim"].into_iter().flat_map(|directory| WalkDir::new(root.join(directory)));
        for file in entries.map(|entry| entry.unwrap().into_path()) {
            if file.extension().is_some_and(|extension| extension == "rs") {
                let stem = file.strip_prefix(root).unwrap().with_extension("");
                let segments = stem.iter().map(|segment| segment.to_str().unwrap().to_owned());
                let path = segments.filter(|segment| !["src", "lib", "main", "mod"].contains(&&**segment)).collect();
                let module: &mut SourceModule = modules.entry(path).or_default();
                module.visit_file(&syn::parse_file(&std::fs::read_to_string(&file).unwrap()).unwrap());
            }
        }
        Self { modules }
    }

    /// Returns each module with each module that defines an item that it names.
    pub fn list_imports(&self) -> Vec<(ModulePath, ModulePath)> {
        let imports = self.modules.iter().flat_map(|(importer, module)| {
            module.paths.iter().filter_map(|path| Some((importer.clone(), self.resolve_path(importer, path)?)))
        });
        imports.collect()
    }

    /// Follows `path` from `start` through any re-exports. Returns `None` for an item of another crate.
    fn resolve_path(&self, start: &ModulePath, path: &[String]) -> Option<ModulePath> {
        let mut current = start.clone();
        for (index, segment) in path.iter().enumerate() {
            let child = [&current[..], std::slice::from_ref(segment)].concat();
            match &**segment {
                "crate" => current.clear(),
                "super" => _ = current.pop(),
                "self" => {}
                _ if self.modules.contains_key(&child) => current = child,
                _ if index == 0 => return None,
                _ => {
                    let binding = self.modules[&current].bindings.get(segment);
                    return binding.and_then(|path| self.resolve_path(&current, path)).or(Some(current));
                }
            }
        }
        Some(current)
    }
}

impl SourceModule {
    fn add_use_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let append_segment = |segment: &syn::Ident| [prefix, &[segment.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(path) => return self.add_use_tree(&append_segment(&path.ident), &path.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_use_tree(prefix, tree)),
            UseTree::Glob(_) => return self.paths.push(prefix.to_vec()),
            UseTree::Name(name) => (&name.ident, append_segment(&name.ident)),
            UseTree::Rename(rename) => (&rename.rename, append_segment(&rename.ident)),
        };
        self.bindings.insert(name.to_string(), path.clone());
        self.paths.push(path);
    }
}

impl Visit<'_> for SourceModule {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Use(item) => self.add_use_tree(&[], &item.tree),
            Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Trait(syn::ItemTrait { ident, .. })
            | Item::Type(syn::ItemType { ident, .. }) => self.type_names.push(ident.to_string()),
            // An inline module holds unit tests.
            Item::Mod(_) => return,
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// `pub(in path)` is not an import.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
