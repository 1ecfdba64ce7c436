//! The project's own Markdown pages, and the examples in them.

use std::path::Path;

use super::repo_path;

/// A block marked `bash` or `yml`, or not marked, would escape the tests of examples.
const LANGUAGES: [&str; 7] = ["console", "hcl", "json", "rust", "sh", "text", "yaml"];

pub(crate) fn repo_file(path: &str) -> String {
    std::fs::read_to_string(repo_path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// The path of each page, from the top of the repository.
pub(crate) fn pages() -> Vec<String> {
    let files = std::fs::read_dir(repo_path("docs")).expect("docs");
    let names = files.map(|file| format!("docs/{}", file.expect("a file").file_name().display()));
    let mut pages: Vec<_> =
        names.filter(|name| Path::new(name).extension().is_some_and(|e| e == "md")).collect();
    assert!(!pages.is_empty(), "docs/ has no pages");
    pages.push("README.md".to_owned());
    pages.sort();
    pages
}

/// The fenced blocks of one language, in every page. Fails if there are none.
pub(crate) fn examples(language: &str) -> Vec<String> {
    let examples: Vec<_> = pages().iter().flat_map(|page| examples_in(page, language)).collect();
    assert!(!examples.is_empty(), "the docs have no {language} example");
    examples
}

pub(crate) fn examples_in(page: &str, language: &str) -> Vec<String> {
    let mut examples = Vec::new();
    for block in repo_file(page).split("```").skip(1).step_by(2) {
        let (marked, code) = block.split_once('\n').unwrap_or((block, ""));
        assert!(LANGUAGES.contains(&marked), "{page}: mark as one of {LANGUAGES:?}:\n{block}");
        if marked == language {
            examples.push(code.to_owned());
        }
    }
    examples
}

/// Every YAML example but those of pre-commit and GitHub Actions.
pub(crate) fn config_examples() -> Vec<String> {
    let mut configs = examples("yaml");
    configs.retain(|example| !example.starts_with("repos:") && !example.starts_with("jobs:"));
    assert!(configs.len() > 3, "{configs:#?}");
    configs
}

/// The arguments of each use of `program` in a shell example, without pipes or redirection.
/// Fails if there is none.
pub(crate) fn commands(program: &str) -> Vec<String> {
    let script = examples("sh").concat().replace("\\\n", " ");
    let found: Vec<_> = (script.lines())
        .flat_map(|line| line.split(" #").take(1))
        .flat_map(|line| line.split(" | "))
        .filter_map(|command| command.trim_start().strip_prefix(program)?.strip_prefix(' '))
        .flat_map(|arguments| arguments.split(" > ").take(1))
        .flat_map(|arguments| arguments.split(" || ").take(1))
        .map(str::to_owned)
        .collect();
    assert!(!found.is_empty(), "no example in the docs runs `{program}`");
    found
}
