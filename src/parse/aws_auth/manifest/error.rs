//! Explains why a file has no usable aws-auth. If the file is not YAML, says what it is instead.

use crate::parse::aws_auth::cause::{Diagnosis, cause_on_line, lines_until};
use crate::parse::text::NotText;
use crate::parse::yaml::{OverLimit, Span, SyntaxError};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ManifestError {
    #[error(
        "no aws-auth ConfigMap in it; export one with \
         `kubectl get configmap aws-auth -n kube-system -o yaml`"
    )]
    NoAwsAuth,
    /// The file has no aws-auth, but holds something that is easily mistaken for it.
    #[error("no aws-auth ConfigMap in it: {0}")]
    LookAlike(String),
    #[error(
        "line {line}: this is a Helm template, not yet YAML; pass the output of `helm template`"
    )]
    HelmTemplate { line: usize },
    #[error(
        "line {line}: this is a Terraform or shell template, not yet YAML; pass what \
         `templatefile` or `envsubst` makes of it"
    )]
    TerraformTemplate { line: usize },
    #[error(
        "this is Terraform code, not YAML; run `check-plan` on the output of \
         `terraform show -json`"
    )]
    TerraformCode,
    #[error(
        "this is the output of `kubectl describe`, not YAML; use \
         `kubectl get configmap aws-auth -n kube-system -o yaml`"
    )]
    Describe,
    #[error("invalid YAML at {error}. {advice}")]
    Syntax { error: SyntaxError, advice: String },
    #[error(transparent)]
    NotText(#[from] NotText),
    #[error(transparent)]
    OverLimit(#[from] OverLimit),
}

pub(super) fn not_yaml(text: &str, error: SyntaxError) -> ManifestError {
    let is_block = |line: &str| {
        let openings = ["resource \"", "module \"", "data \"", "locals ", "variable \""];
        openings.iter().any(|opening| line.starts_with(opening)) && line.trim_end().ends_with('{')
    };
    kubectl_describe(text)
        .or_else(|| text.lines().any(is_block).then_some(ManifestError::TerraformCode))
        .or_else(|| template(text, error.span, |line| line))
        .unwrap_or_else(|| ManifestError::Syntax { advice: advice(text, error.span), error })
}

/// Recognises the output of `kubectl describe`, which underlines its `Data` heading and each key.
pub(super) fn kubectl_describe(text: &str) -> Option<ManifestError> {
    let lines = || text.lines().map(str::trim_end);
    let mut pairs = lines().zip(lines().skip(1));
    let is_heading = |pair: (&str, &str)| {
        pair == ("Data", "====") || (pair.0.starts_with("map") && pair.1 == "----")
    };
    pairs.any(is_heading).then_some(ManifestError::Describe)
}

/// Recognises a template by a directive that starts a line or that is next to the syntax error.
/// `in_file` turns a line number of `text` into a line number of the file.
pub(super) fn template(
    text: &str,
    error: Span,
    in_file: impl Fn(usize) -> usize,
) -> Option<ManifestError> {
    text.lines().zip(1..).find_map(|(content, line)| {
        let content = content.trim_start();
        let starts = |opening| content.starts_with(opening);
        let is_near = line == error.line || line + 1 == error.line;
        if (is_near || starts("{{")) && content.split("{{").skip(1).any(is_helm_action) {
            return Some(ManifestError::HelmTemplate { line: in_file(line) });
        }
        // A plain `${name}` within a value is valid YAML, so it is not what went wrong.
        let breaks_yaml =
            |inside: &str| inside.split('}').next().unwrap_or_default().contains(": ");
        let is_expression = content.contains("[${") || content.split("${").skip(1).any(breaks_yaml);
        (starts("${") || starts("%{") || (is_near && (is_expression || content.contains("%{"))))
            .then(|| ManifestError::TerraformTemplate { line: in_file(line) })
    })
}

pub(super) fn uses_helm_objects(line: &str) -> bool {
    const MARKS: [&str; 5] = [".Values", ".Release.", ".Files.", "include \"", "template \""];
    let mut actions = line.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
    !line.trim_start().starts_with('#')
        && actions.any(|action| MARKS.iter().any(|mark| action.contains(mark)))
}

/// The authenticator's own templates, such as `{{SessionName}}`, are a single capitalised word.
fn is_helm_action(after_braces: &str) -> bool {
    !after_braces.trim_start().starts_with(|first: char| first.is_ascii_uppercase())
}

fn advice(text: &str, error: Span) -> String {
    const COMMANDS: [&str; 7] = ["kubectl ", "cat ", "eksctl ", "aws ", "$ ", "#!/", "EOF"];
    let (line, earlier) = lines_until(text, error);
    let is_command = |line: &str| COMMANDS.iter().any(|command| line.starts_with(command));
    let previous = earlier.last().map_or("", |previous| previous.trim_end());
    if is_command(line.trim_start()) || earlier.iter().any(|line| is_command(line)) {
        "The file holds a shell command. Keep only the manifest.".into()
    } else if line.starts_with("```") {
        "The file holds a Markdown code fence. Keep only the manifest.".into()
    } else if previous.trim_end_matches(['-', '+']).ends_with(": |") && !line.contains('\t') {
        "Indent the text after `|` deeper than its key.".into()
    } else {
        match cause_on_line(line, &earlier).filter(|diagnosis| diagnosis.fits_any_yaml) {
            Some(Diagnosis { cause, fix, .. }) => format!("{cause} {fix}"),
            None => "Check the indentation and the quotes of this line and the one before.".into(),
        }
    }
}
