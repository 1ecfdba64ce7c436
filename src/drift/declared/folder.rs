//! Decides which files of a folder or prefix are sources, and whether another file may be one too.

use std::collections::BTreeSet;

use super::Parameters;
use super::file::has_extension;
use super::unsupported::without_definitions;
use crate::parse::text;

/// These folders hold other people's code, or copies of the user's.
const TOOL_FOLDERS: [&str; 6] =
    [".terraform", ".terragrunt-cache", ".git", "node_modules", ".venv", ".aws-sam"];
/// CDK's output folder has this name by default. Under any name, it holds a file with this name.
const CDK_OUT: &str = "cdk.out";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Treatment {
    Read,
    /// The file is not a source, but its text is given to [`may_declare_entries`].
    Search,
    Skip,
}

pub(crate) struct Folder {
    /// The relative paths, in lower case, of CDK's output folders. Each is empty or ends in `/`.
    assemblies: BTreeSet<String>,
}

impl Folder {
    /// `root` is the folder's own path, and `paths` are those of its files, relative to it.
    pub(crate) fn new<'a>(root: &str, paths: impl IntoIterator<Item = &'a str>) -> Self {
        let parent_of_marker = |path: &str| {
            let path = normalized(path);
            let at = format!("/{path}/").find(&format!("/{CDK_OUT}/"))?;
            let is_file = path.len() == at + CDK_OUT.len();
            Some(path[..if is_file { at } else { at + CDK_OUT.len() + 1 }].to_owned())
        };
        let is_inside = normalized(root).split('/').any(|part| part == CDK_OUT);
        let assemblies = paths.into_iter().filter_map(parent_of_marker);
        Self { assemblies: assemblies.chain(is_inside.then(String::new)).collect() }
    }

    pub(crate) fn treatment(&self, path: &str) -> Treatment {
        let path = normalized(path);
        let file = path.rsplit('/').next().unwrap_or_default();
        let is_cdk_clutter = !file.ends_with(".template.json")
            && self.assemblies.iter().any(|assembly| path.starts_with(assembly));
        if is_cdk_clutter
            || path.split('/').any(is_tool_folder)
            || has_extension(file, &["backup", "bak", "orig", "md"])
            || ["-lock.json", Parameters::SUFFIX].iter().any(|end| file.ends_with(end))
        {
            Treatment::Skip
        } else if is_named_like_source(file)
            && !file.starts_with('.')
            && ![".tf.json", ".tfvars.json"].iter().any(|end| file.ends_with(end))
        {
            Treatment::Read
        } else {
            Treatment::Search
        }
    }
}

pub(crate) fn is_tool_folder(name: &str) -> bool {
    TOOL_FOLDERS.contains(&name)
}

fn normalized(path: &str) -> String {
    path.to_ascii_lowercase().replace('\\', "/")
}

/// S3 backends often use a key with no extension, such as `prod/eks/tfstate`.
fn is_named_like_source(file: &str) -> bool {
    has_extension(file, &["tfstate", "json", "yaml", "yml", "template"])
        || (file.ends_with("state") && !file.contains('.'))
}

/// Says why a file from which nothing was read may still be a source of access entries.
pub(crate) fn may_declare_entries(path: &str, bytes: &[u8]) -> Option<String> {
    let name = normalized(path);
    let file = name.rsplit('/').next().unwrap_or_default();
    let text = text::decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes));
    let parts: Vec<_> = without_definitions(&text).map(str::to_ascii_lowercase).collect();
    let mentions = |word: &str| parts.iter().any(|part| part.contains(word));
    let start = text.trim_start();
    // An error page or a Git LFS pointer may have been saved in place of the file.
    let is_replaced = start.starts_with("version https://git-lfs")
        || start.starts_with('<')
        || (has_extension(file, &["json"]) && !start.starts_with(['{', '[', '/']));
    let problem = if bytes.starts_with(b"PK") && mentions("tfplan") {
        "is a binary plan, which is not read"
    } else if file.strip_suffix(".gz").is_some_and(is_named_like_source) {
        "is compressed, and is not read"
    } else if is_named_like_source(file) && start.is_empty() {
        "is empty"
    } else if is_named_like_source(file) && is_replaced {
        "is neither JSON nor YAML"
    } else if mentions("access_entr")
        || mentions("aws_eks_access_policy_association")
        || mentions("\"extracted_from\"")
        || (mentions("principalarn") && (mentions("accessentr") || mentions("accesspolic")))
    {
        "mentions access entries, in a form that is not read"
    } else {
        return None;
    };
    Some(format!("{path} {problem}"))
}
