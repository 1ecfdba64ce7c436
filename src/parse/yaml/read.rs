//! Reads the documents of a text.

use super::compose::{Composer, Stop};
use super::dialect::{Flavor, MAX_REREAD_BYTES, MAX_SWAPS, ParserInput};
use super::{Error, Node, OverLimit, Span, check_convertible, to_json};

/// Go takes a comma or a bracket as part of a tag, but our parser cannot.
const ODD_TAG: OverLimit = OverLimit::Syntax("a YAML tag (`!name`) with a comma or a bracket");

/// The part of a text that Go's `yaml.Unmarshal` reads. Go stops after one document, and reports no
/// error.
#[derive(Debug)]
pub(crate) struct FirstDocument {
    pub root: Option<Node>,
    /// The start of the text that Go never reads.
    pub ignored: Option<Span>,
}

pub(crate) fn first_document(text: &str) -> Result<FirstDocument, Error> {
    read(text, Flavor::Yaml, |composer| {
        let root = composer.document()?;
        let ignored = if root.is_some() { composer.next_content() } else { None };
        Ok(FirstDocument { root, ignored })
    })
}

/// Returns the documents of a YAML or JSON file, without the empty ones.
pub(crate) fn documents(text: &str) -> Result<Vec<Node>, Error> {
    compose_all(text, false)
}

fn compose_all(text: &str, keeps_tags: bool) -> Result<Vec<Node>, Error> {
    read(text, Flavor::of_file(text), |composer: &mut Composer| {
        composer.keeps_tags = keeps_tags;
        let mut documents = Vec::new();
        while let Some(root) = composer.document()? {
            if !root.is_null() {
                documents.push(root);
            }
        }
        Ok(documents)
    })
}

/// Converts the [`documents`] to JSON as Kubernetes tools do, except that a tag such as
/// CloudFormation's `!Ref name` becomes `{"!Ref": "name"}`.
pub(crate) fn documents_as_json(text: &str) -> Result<Vec<serde_json::Value>, Error> {
    let convert = |root: &Node| check_convertible(root).map(|()| to_json(root));
    Ok(compose_all(text, true)?.iter().map(convert).collect::<Result<_, _>>()?)
}

/// Runs `compose` over the text. If the parser refuses something that Go accepts, swaps those
/// characters and starts again.
fn read<T>(
    text: &str,
    flavor: Flavor,
    compose: impl Fn(&mut Composer) -> Result<T, Stop>,
) -> Result<T, Error> {
    let mut source = ParserInput::new(text, flavor)?;
    for _ in 0..=MAX_SWAPS.min(MAX_REREAD_BYTES / source.parsed.len()) {
        source.check_substitutes()?;
        if let Some(probe) = source.tag_probe()
            && let Err(Stop::Parser(error)) = compose(&mut Composer::new(&source, &probe))
            && source.probe_found_tag(&error)
        {
            return Err(ODD_TAG.into());
        }
        let error = match compose(&mut Composer::new(&source, &source.parsed)) {
            Ok(composed) => return Ok(composed),
            Err(Stop::Refused(error)) => return Err(error),
            Err(Stop::Parser(error)) if source.is_odd_tag(&error) => return Err(ODD_TAG.into()),
            Err(Stop::Parser(error)) => error,
        };
        source.swap_at(&error).ok_or_else(|| source.describe(&error))?;
    }
    Err(OverLimit::Syntax("the number of unusual escapes and colons").into())
}
