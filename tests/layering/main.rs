//! Checks that the imports in `src` run one way. Cargo runs these tests in the package's folder.

#![cfg(test)]

mod circles;
mod modules;

use std::collections::BTreeSet;
use std::fs;

use circles::circles;
use modules::Crate;

fn read_source(file: &str) -> Option<String> {
    fs::read_to_string(format!("src/{file}")).ok()
}

/// Describes each use of a folder that comes later in `order`. Test code must keep the order too.
fn uses_out_of_order(code: &Crate, order: &[&str]) -> BTreeSet<String> {
    let mut uses = Vec::new();
    for (user, module) in &code.modules {
        for mention in &module.mentions {
            if let [root, folder, ..] = &mention.path[..]
                && root == "crate"
            {
                uses.push((user.clone(), folder.clone()));
            }
        }
    }
    for dependency in code.dependencies() {
        uses.extend(dependency.definer.first().map(|folder| (dependency.user, folder.clone())));
    }
    let rank = |folder: &str| {
        let rank = order.iter().position(|listed| *listed == folder);
        rank.unwrap_or_else(|| panic!("list {folder} in docs/architecture.md"))
    };
    let is_layer = |folder: &&String| !["fuzz", "testing"].contains(&folder.as_str());
    for folder in code.modules.keys().filter_map(|module| module.first()).filter(is_layer) {
        rank(folder);
    }
    uses.into_iter()
        .filter(|(user, used)| {
            let own = user.first().filter(is_layer);
            own.is_some_and(|own| used != "testing" && rank(used) > rank(own))
        })
        .map(|(user, used)| format!("src/{} uses {used}", user.join("/")))
        .collect()
}

#[test]
fn a_folder_uses_only_those_above_it_in_the_architecture() {
    let page = fs::read_to_string("docs/architecture.md").unwrap();
    let table = page.split("## ").find(|section| section.starts_with("Modules")).unwrap();
    let order: Vec<_> =
        table.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    assert_eq!(uses_out_of_order(&Crate::read(&read_source), &order), BTreeSet::new());
}

#[test]
fn no_import_runs_in_a_circle() {
    let dependencies = Crate::read(&read_source).dependencies();
    assert!(dependencies.len() > 1000, "found only {} imports", dependencies.len());
    let circles = Vec::from_iter(circles(&dependencies));
    assert!(circles.is_empty(), "These imports run in a circle:\n{}", circles.join("\n"));
}

/// A made-up crate in which `shop/cart` uses `shop/stock`. Each test supplies the way back.
fn shop(parent: &str, shelf: &str) -> impl Fn(&str) -> Option<String> {
    let parent = format!(
        "mod cart; mod stock; mod till; pub use cart::Cart; pub use self::stock::Shelf; {parent}"
    );
    move |file| {
        let code = match file {
            "lib.rs" => "mod bank; mod shop;",
            "bank.rs" => "pub struct Coin;",
            "shop/mod.rs" => &parent,
            "shop/cart.rs" => "use super::Shelf; pub struct Cart(Shelf, crate::bank::Coin);",
            "shop/till.rs" => "pub fn pay(cart: super::Cart) {}",
            "shop/stock/mod.rs" => "mod shelf; pub use shelf::Shelf;",
            "shop/stock/shelf.rs" => shelf,
            _ => return None,
        };
        Some(code.to_owned())
    }
}

fn circles_in_shop(parent: &str, shelf: &str) -> Vec<String> {
    Vec::from_iter(circles(&Crate::read(&shop(parent, shelf)).dependencies()))
}

#[test]
fn a_circle_is_found_however_its_path_is_spelled() {
    for shelf in [
        "use crate::shop::Cart;",
        "use crate::{bank::Coin, shop::{cart::{Cart as Trolley}}};",
        "use super::super::cart::{self}; fn fill(_: cart::Cart) {}",
        "fn fill() { let _ = vec![self::super::super::Cart]; }",
        "fn fill() { Order { ..crate::shop::Cart } }",
        "#[cfg(test)] fn sample() -> Result<A, B> {} fn fill(_: crate::shop::Cart) {}",
        "struct Shelf { #[cfg(test)] sample: u8, cart: crate::shop::Cart }",
        "#[cfg(any(test, feature = \"carts\"))] use crate::shop::Cart;",
    ] {
        let expected = "src/shop: cart -> stock -> cart\n    \
                        cart uses stock: Shelf\n    stock uses cart: Cart";
        assert_eq!(circles_in_shop("", shelf), [expected], "{shelf}");
    }
}

#[test]
fn a_circle_may_pass_through_several_siblings() {
    let circles = circles_in_shop("", "use crate::shop::till::pay;");
    assert_eq!(circles.len(), 1);
    assert!(circles[0].starts_with("src/shop: cart -> stock -> till -> cart\n"), "{circles:?}");
}

#[test]
fn a_parent_is_in_a_circle_only_if_its_own_code_uses_the_child() {
    let shelf = "use crate::shop::LIMIT;";
    assert_eq!(circles_in_shop("const LIMIT: u8 = 1;", shelf), [""; 0]);
    let circles = circles_in_shop("const LIMIT: u8 = 1; fn open(_: Shelf) {}", shelf);
    assert_eq!(circles.len(), 1);
    assert!(circles[0].starts_with("src/shop: mod.rs -> stock -> mod.rs\n"), "{circles:?}");
}

#[test]
fn tests_comments_and_strings_make_no_circle() {
    for shelf in [
        "#[cfg(test)] mod tests { use crate::shop::Cart; }",
        "#[cfg(test)] use crate::shop::Cart;",
        "impl Shelf { #[cfg(test)] fn sample(&self) -> Result<u8, crate::shop::Cart> {} }",
        "/// See [`crate::shop::Cart`].\nconst NAME: &str = \"crate::shop::Cart\";",
    ] {
        assert_eq!(circles_in_shop("", shelf), [""; 0], "{shelf}");
    }
}

#[test]
fn a_use_of_a_later_folder_is_found() {
    let files = shop("", "");
    let code = Crate::read(&files);
    assert_eq!(uses_out_of_order(&code, &["bank", "shop"]), BTreeSet::new());
    let found = uses_out_of_order(&code, &["shop", "bank"]);
    assert_eq!(Vec::from_iter(found), ["src/shop/cart uses bank"]);
}
