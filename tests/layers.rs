//! Imports point one way. See "Layers" in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, Macro, UseTree};
use walkdir::WalkDir;

/// From the top down. A module may import only those that follow it.
const COMMAND: &[&str] =
    &["cli", "commands", "compat", "record", "render", "analysis", "folder", "trace", "util"];
const LIBRARY: &[&str] = &[
    "virtual_gpu",
    "entry",
    "sources",
    "runtime",
    "capture",
    "store",
    "settings",
    "job",
    "format",
    "apis",
    "text",
    "sys",
];

type Name = Vec<String>;

/// The modules of one crate, and the paths that each of them spells.
#[derive(Default)]
struct Crate {
    modules: BTreeSet<Name>,
    paths: BTreeSet<(Name, Name)>,
    /// What a `use` brings into a module, by the name that it has there.
    imported: BTreeMap<Name, Name>,
    current: Name,
}

impl Crate {
    fn read(folder: &str) -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        let mut all = Self::default();
        for entry in WalkDir::new(&root) {
            let file = entry.unwrap().into_path();
            if file.extension().is_some_and(|ending| ending == "rs") {
                let name = file.strip_prefix(&root).unwrap().with_extension("");
                all.add(name.to_str().unwrap(), &fs::read_to_string(&file).unwrap());
            }
        }
        all
    }

    fn add(&mut self, file: &str, source: &str) {
        let is_root = ["main", "lib"].contains(&file);
        let parts = file.split('/').filter(|part| !is_root && *part != "mod");
        self.current = parts.map(String::from).collect();
        self.modules.insert(self.current.clone());
        self.visit_file(&syn::parse_file(source).unwrap_or_else(|error| panic!("{file}: {error}")));
    }

    fn note(&mut self, path: Name) {
        self.paths.insert((self.current.clone(), path));
    }

    fn note_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let (item, alias) = match tree {
            UseTree::Path(path) => {
                return self.note_tree(&joined(prefix, &[path.ident.to_string()]), &path.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.note_tree(prefix, tree));
            }
            UseTree::Glob(_) => return self.note(prefix.to_vec()),
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        let path =
            if item == "self" { prefix.to_vec() } else { joined(prefix, &[item.to_string()]) };
        let alias = if alias == "self" { path.last().unwrap().clone() } else { alias.to_string() };
        self.imported.insert(joined(&self.current, &[alias]), path.clone());
        self.note(path);
    }

    /// `syn` leaves a macro's input as tokens, where a path is words with colons between them.
    fn note_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Name::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => colons += 1,
                TokenTree::Ident(word) if colons == 2 => {
                    path.push(word.to_string());
                    self.note(path.clone());
                    colons = 0;
                }
                TokenTree::Ident(word) => (path, colons) = (vec![word.to_string()], 0),
                TokenTree::Group(group) => self.note_tokens(group.stream()),
                _ => (path, colons) = (Name::new(), 0),
            }
        }
    }

    /// The module that defines what `path` means inside `module`, through any re-exports. For a
    /// path into another crate, that is the module which names the crate.
    fn owner(&self, module: &[String], path: &[String]) -> Name {
        let Some((first, rest)) = path.split_first() else { return module.to_vec() };
        let inside = joined(module, &path[..1]);
        match (first.as_str(), self.imported.get(&inside)) {
            ("crate", _) => self.owner(&[], rest),
            ("self", _) => self.owner(module, rest),
            ("super", _) => self.owner(&module[..module.len() - 1], rest),
            _ if self.modules.contains(&inside) => self.owner(&inside, rest),
            (_, Some(origin)) if origin[0] != *first => self.owner(module, &joined(origin, rest)),
            _ => module.to_vec(),
        }
    }

    /// For each module that imports a sibling, directly or from its parts, one such import.
    fn imports(&self) -> BTreeMap<(Name, Name), String> {
        let mut imports = BTreeMap::new();
        for (user, path) in &self.paths {
            let used = self.owner(user, path);
            let shared = user.iter().zip(&used).take_while(|(one, other)| one == other).count();
            if let (Some(from), Some(to)) = (user.get(..=shared), used.get(..=shared)) {
                let example = format!("{} uses {}", user.join("::"), path.join("::"));
                imports.entry((from.to_vec(), to.to_vec())).or_insert(example);
            }
        }
        imports
    }

    fn upward(&self, layers: &[&str]) -> Vec<String> {
        let depth = |module: &String| {
            let found = layers.iter().position(|layer| layer == module);
            found.unwrap_or_else(|| panic!("the module `{module}` is in no layer"))
        };
        let ends = self.paths.iter().map(|(user, path)| (user, path, self.owner(user, path)));
        ends.filter(|(user, _, used)| match (user.first(), used.first()) {
            (Some(from), Some(to)) => depth(to) < depth(from),
            (Some(_), None) => true,
            (None, _) => false,
        })
        .map(|(user, path, _)| format!("{} uses {}", user.join("::"), path.join("::")))
        .collect()
    }

    /// The imports between siblings, at any depth, that lead back to where they began.
    fn circular(&self) -> Vec<String> {
        let imports = self.imports();
        let leads = |start: &Name, goal: &Name| {
            let (mut seen, mut next) = (BTreeSet::new(), vec![start]);
            while let Some(module) = next.pop() {
                let used = imports.keys().filter(|(from, _)| from == module).map(|(_, to)| to);
                next.extend(used.filter(|to| seen.insert(*to)));
            }
            seen.contains(goal)
        };
        let closing = imports.iter().filter(|((from, to), _)| leads(to, from));
        closing.map(|(_, example)| example.clone()).collect()
    }

    /// The top-level modules that name any of `crates`.
    fn users_of(&self, crates: &[&str]) -> BTreeSet<&str> {
        let naming = self.paths.iter().filter(|(_, path)| crates.contains(&path[0].as_str()));
        naming.filter_map(|(user, _)| Some(user.first()?.as_str())).collect()
    }
}

impl Visit<'_> for Crate {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        self.current.push(module.ident.to_string());
        self.modules.insert(self.current.clone());
        visit::visit_item_mod(self, module);
        self.current.pop();
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.note_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // One word is a variable, or was noted at its `use`.
        if path.segments.len() > 1 {
            self.note(path.segments.iter().map(|part| part.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &Macro) {
        self.note_tokens(call.tokens.clone());
        visit::visit_macro(self, call);
    }

    fn visit_meta_list(&mut self, attribute: &syn::MetaList) {
        self.note_tokens(attribute.tokens.clone());
    }

    /// `pub(crate)` and `pub(super)` import nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn joined(head: &[String], tail: &[String]) -> Name {
    [head, tail].concat()
}

#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "{} imports:\n{}", faults.len(), faults.join("\n"));
}

#[test]
fn no_import_of_the_command_points_upward() {
    assert_none(&Crate::read("src").upward(COMMAND));
}

#[test]
fn no_import_of_the_library_points_upward() {
    assert_none(&Crate::read("tool").upward(LIBRARY));
}

#[test]
fn no_modules_of_the_command_import_each_other() {
    assert_none(&Crate::read("src").circular());
}

#[test]
fn no_modules_of_the_library_import_each_other() {
    assert_none(&Crate::read("tool").circular());
}

#[test]
fn only_the_top_layers_know_the_command_line() {
    let top = BTreeSet::from(["cli", "commands", "compat"]);
    assert_eq!(Crate::read("src").users_of(&["clap"]), top);
}

#[test]
fn the_virtual_gpu_shares_no_logic_with_the_tracer() {
    let imports = Crate::read("tool").imports().into_keys();
    assert_eq!(imports.filter(|(from, _)| from == &["virtual_gpu"]).collect::<Vec<_>>(), []);
}

#[test]
fn an_import_is_seen_however_it_is_spelled() {
    for source in [
        "use crate::high::Thing;",
        "use crate::{high as other};",
        "use super::high::*;",
        "fn f() { crate::high::g() }",
        "fn f(_: Vec<crate::high::Thing>) {}",
        "fn f() { println!(\"{}\", (crate::high::g())) }",
        "macro_rules! m { () => { $crate::high::g() } }",
        "#[arg(value_parser = crate::high::g)] struct S;",
        "mod tests { use super::super::high::Thing; }",
        "use crate::Exported;",
    ] {
        let mut example = Crate::default();
        example.add("lib", "pub use high::Thing as Exported;");
        example.add("high/mod", "use crate::low;");
        example.add("low", "use std::fs;");
        assert_none(&[example.upward(&["high", "low"]), example.circular()].concat());
        example.add("low", source);
        assert!(!example.upward(&["high", "low"]).is_empty(), "{source}");
        assert_eq!(example.circular().len(), 2, "{source}");
    }
}
