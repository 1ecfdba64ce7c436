//! Reads a crate's modules, and finds the module that defines each name that they use.
//!
//! Only paths are seen. A method call names no module, and neither does an HTML template.

use std::collections::BTreeMap;

use syn::ext::IdentExt;
use syn::parse::{ParseBuffer, ParseStream, Parser};
use syn::{Attribute, Ident, Item, ItemUse, Token, UseTree, Visibility, token};

/// The segments of a path. A module's path leaves out `crate`, so the root's is empty.
pub(crate) type Path = Vec<String>;

/// One module's use of a name from another.
pub(crate) struct Dependency {
    pub user: Path,
    pub definer: Path,
    pub name: String,
    pub is_test_only: bool,
}

/// A path as a module's code spells it.
pub(crate) struct Mention {
    pub path: Path,
    pub is_test_only: bool,
    is_reexport: bool,
}

#[derive(Default)]
pub(crate) struct Module {
    pub mentions: Vec<Mention>,
    /// The path behind each name that a `use` brings in.
    imports: BTreeMap<String, Path>,
}

pub(crate) struct Crate<'a> {
    pub modules: BTreeMap<Path, Module>,
    /// Returns the text of a file, given its path under `src`.
    read_file: &'a dyn Fn(&str) -> Option<String>,
}

enum Target {
    Module(Path),
    Item { definer: Path, name: String },
}

impl<'a> Crate<'a> {
    pub(crate) fn read(read_file: &'a dyn Fn(&str) -> Option<String>) -> Self {
        let mut this = Self { modules: BTreeMap::new(), read_file };
        this.read_module(&[], false);
        this
    }

    /// A re-export is no dependency: whoever uses the name depends on the module that defines it.
    pub(crate) fn dependencies(&self) -> Vec<Dependency> {
        let mut dependencies = Vec::new();
        for (user, module) in &self.modules {
            for mention in module.mentions.iter().filter(|mention| !mention.is_reexport) {
                if let Some(Target::Item { definer, name }) = self.resolve(user, &mention.path)
                    && definer != *user
                {
                    dependencies.push(Dependency {
                        user: user.clone(),
                        definer,
                        name,
                        is_test_only: mention.is_test_only,
                    });
                }
            }
        }
        dependencies
    }

    /// Returns `None` for a path that leads out of the crate or to a local name.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Target> {
        let mut module = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(segment)].concat();
            // `use name;` exports a macro that the same module defines.
            let import = self.modules[&module].imports.get(segment).filter(|path| path.len() > 1);
            // A function may share its name with a module, but only a module has more after it.
            let may_be_module = import.is_none() || index + 1 < path.len();
            match (segment.as_str(), import) {
                ("crate", _) => module.clear(),
                ("self", _) => {}
                ("super", _) => drop(module.pop()),
                _ if may_be_module && self.modules.contains_key(&child) => module = child,
                // In `use csv::csv;`, the first segment is another crate and not the import.
                (_, Some(import)) if index == 0 && import == path => return None,
                (_, Some(import)) => match self.resolve(&module, import)? {
                    Target::Module(imported) => module = imported,
                    item @ Target::Item { .. } => return Some(item),
                },
                _ if index == 0 => return None,
                _ => return Some(Target::Item { definer: module, name: segment.clone() }),
            }
        }
        Some(Target::Module(module))
    }

    fn read_module(&mut self, module: &[String], is_test_only: bool) {
        let stem = if module.is_empty() { "lib".to_owned() } else { module.join("/") };
        let code = (self.read_file)(&format!("{stem}.rs"))
            .or_else(|| (self.read_file)(&format!("{stem}/mod.rs")))
            .unwrap_or_else(|| panic!("the module {stem} has no file"));
        let scan = |input: ParseStream| self.scan(input, module, is_test_only);
        scan.parse_str(&code).unwrap_or_else(|error| panic!("cannot parse {stem}: {error}"));
    }

    /// Walks tokens and not a syntax tree, so that it sees the paths in a macro's arguments too.
    fn scan(&mut self, input: ParseStream, module: &[String], in_test: bool) -> syn::Result<()> {
        self.modules.entry(module.to_vec()).or_default();
        // Where the item, statement or field ends that the last `#[cfg(test)]` applies to.
        let mut test_code_end = input.cursor();
        while !input.is_empty() {
            let ahead = input.fork();
            let attributes = ahead.call(Attribute::parse_outer).unwrap_or_default();
            let is_use = ahead.parse::<Visibility>().is_ok() && ahead.peek(Token![use]);
            if attributes.iter().any(is_test_gate) && input.cursor() >= test_code_end {
                let ahead = input.fork();
                skip_element(&ahead)?;
                test_code_end = ahead.cursor();
            }
            let is_test_only = in_test || input.cursor() < test_code_end;
            if attributes.iter().any(|attribute| attribute.path().is_ident("path")) {
                assert!(is_test_only, "only test code may name a module's file with #[path]");
                input.parse::<Item>()?;
            } else if is_use && input.fork().parse::<ItemUse>().is_ok() {
                let item: ItemUse = input.parse()?;
                let is_reexport = !matches!(item.vis, Visibility::Inherited);
                let module = self.modules.get_mut(module).unwrap();
                for (name, path) in flatten(&item.tree, &[]) {
                    if in_test || !is_test_only {
                        module.imports.insert(name, path.clone());
                    }
                    module.mentions.push(Mention { path, is_test_only, is_reexport });
                }
            } else if input.peek(Token![mod]) {
                input.parse::<Token![mod]>()?;
                let child = [module, &[input.parse::<Ident>()?.to_string()]].concat();
                match enter_group(input)? {
                    Some(body) => self.scan(&body, &child, is_test_only)?,
                    None => self.read_module(&child, is_test_only),
                }
            } else if input.peek(Ident::peek_any) {
                let path = parse_path(input)?;
                // One word before a colon names a field or a parameter.
                if path.len() > 1 || !input.peek(Token![:]) || input.peek(Token![::]) {
                    let mention = Mention { path, is_test_only, is_reexport: false };
                    self.modules.get_mut(module).unwrap().mentions.push(mention);
                }
            } else if let Some(group) = enter_group(input)? {
                self.scan(&group, module, is_test_only)?;
            } else if input.peek(Token![..]) {
                input.parse::<Token![..]>()?;
            } else {
                // A word after a dot names a field or a method.
                if input.peek(Token![.]) && input.peek2(Ident) {
                    skip_token(input)?;
                }
                skip_token(input)?;
            }
        }
        Ok(())
    }
}

fn is_test_gate(attribute: &Attribute) -> bool {
    let Ok(list) = attribute.meta.require_list() else { return false };
    let condition = list.tokens.to_string().replace(' ', "");
    list.path.is_ident("cfg") && ["test", "any(test,fuzzing)"].contains(&condition.as_str())
}

/// Lists each name that a `use` brings in, with its path.
fn flatten(tree: &UseTree, prefix: &[String]) -> Vec<(String, Path)> {
    let extended = |segment: String| [prefix, &[segment]].concat();
    match tree {
        UseTree::Path(step) => flatten(&step.tree, &extended(step.ident.to_string())),
        UseTree::Group(group) => {
            group.items.iter().flat_map(|branch| flatten(branch, prefix)).collect()
        }
        UseTree::Name(leaf) if leaf.ident == "self" => {
            vec![(prefix.last().unwrap().clone(), prefix.to_vec())]
        }
        UseTree::Name(leaf) => vec![(leaf.ident.to_string(), extended(leaf.ident.to_string()))],
        UseTree::Rename(leaf) => vec![(leaf.rename.to_string(), extended(leaf.ident.to_string()))],
        UseTree::Glob(_) => vec![(String::new(), extended("*".to_owned()))],
    }
}

fn parse_path(input: ParseStream) -> syn::Result<Path> {
    let mut path = vec![input.call(Ident::parse_any)?.to_string()];
    while input.peek(Token![::]) && input.peek3(Ident::peek_any) {
        input.parse::<Token![::]>()?;
        path.push(input.call(Ident::parse_any)?.to_string());
    }
    Ok(path)
}

/// Returns what is between the brackets, if an opening bracket of any kind comes next.
fn enter_group<'a>(input: &ParseBuffer<'a>) -> syn::Result<Option<ParseBuffer<'a>>> {
    let content;
    if input.peek(token::Brace) {
        syn::braced!(content in input);
    } else if input.peek(token::Paren) {
        syn::parenthesized!(content in input);
    } else if input.peek(token::Bracket) {
        syn::bracketed!(content in input);
    } else {
        return Ok(None);
    }
    Ok(Some(content))
}

/// Skips one item, statement, field, variant or match arm.
fn skip_element(input: ParseStream) -> syn::Result<()> {
    if input.fork().parse::<Item>().is_ok() {
        return input.parse::<Item>().map(drop);
    }
    while !(input.is_empty() || input.peek(Token![,]) || input.peek(Token![;])) {
        let is_last = input.peek(token::Brace);
        skip_token(input)?;
        if is_last {
            break;
        }
    }
    Ok(())
}

fn skip_token(input: ParseStream) -> syn::Result<()> {
    input.step(|cursor| {
        let (_, rest) = cursor.token_tree().ok_or_else(|| cursor.error("expected a token"))?;
        Ok(((), rest))
    })
}
