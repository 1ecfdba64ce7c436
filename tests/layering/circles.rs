//! Finds the imports that run in a circle between the files and subfolders of one folder.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use itertools::Itertools;

use crate::modules::Dependency;

/// For each sibling, the siblings that it uses, and the names that it takes from each.
type Graph<'a> = BTreeMap<&'a str, BTreeMap<&'a str, BTreeSet<&'a str>>>;

/// A folder's own module counts as a sibling of its children, under this name.
const PARENT: &str = "mod.rs";

/// Describes the shortest circle through each module that is in one. Test code is exempt.
pub(crate) fn circles(dependencies: &[Dependency]) -> BTreeSet<String> {
    let mut folders = BTreeMap::<_, Graph>::new();
    for Dependency { user, definer, name, .. } in
        dependencies.iter().filter(|dependency| !dependency.is_test_only)
    {
        let depth = user.iter().zip(definer).take_while(|(left, right)| left == right).count();
        let [from, to] = [user, definer].map(|path| path.get(depth).map_or(PARENT, String::as_str));
        let graph = folders.entry(user[..depth].join("/")).or_default();
        graph.entry(from).or_default().entry(to).or_default().insert(name);
    }
    let mut described = BTreeSet::new();
    for (folder, graph) in &folders {
        let circles = graph.keys().filter_map(|start| shortest_circle(graph, start));
        described.extend(circles.map(|circle| describe(folder, graph, circle)));
    }
    described
}

fn shortest_circle<'a>(graph: &Graph<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let mut seen = BTreeSet::new();
    let mut trails = VecDeque::from([vec![start]]);
    while let Some(trail) = trails.pop_front() {
        for &next in graph.get(trail.last()?).into_iter().flat_map(BTreeMap::keys) {
            if next == start {
                return Some(trail);
            }
            if seen.insert(next) {
                trails.push_back([&trail[..], &[next]].concat());
            }
        }
    }
    None
}

fn describe(folder: &str, graph: &Graph, mut circle: Vec<&str>) -> String {
    // A circle reads the same whichever of its members the search started from.
    let first = (0..circle.len()).min_by_key(|&index| circle[index]).unwrap();
    circle.rotate_left(first);
    circle.push(circle[0]);
    let mut lines = vec![format!("src/{folder}: {}", circle.join(" -> "))];
    for pair in circle.windows(2) {
        let names = graph[pair[0]][pair[1]].iter().join(", ");
        lines.push(format!("    {} uses {}: {names}", pair[0], pair[1]));
    }
    lines.join("\n")
}
