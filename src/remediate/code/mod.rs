//! Writes shell and HCL in which names from a cluster stay data.

pub(crate) mod hcl;
pub(crate) mod shell;

use crate::model::text_safety::printable;

const WIDTH: usize = 98;

/// Wraps at spaces only, so that an ARN can be copied whole. The text cannot end a line itself.
pub(crate) fn paragraph(lead: &str, text: &str) -> String {
    let hanging = " ".repeat(lead.len());
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&hanging)
        .break_words(false)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&printable(text), options) + "\n"
}

/// A comment in shell, HCL and YAML alike.
pub(crate) fn comment(text: &str) -> String {
    text.lines().map(|line| format!("# {}", printable(line)).trim_end().to_owned() + "\n").collect()
}
