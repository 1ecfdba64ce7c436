//! A message for an SNS topic, whatever its body holds.

use super::text::line;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct TopicMessage {
    /// What a FIFO topic removes duplicates by.
    pub id: String,
    pub subject: String,
    pub body: String,
    pub attributes: Vec<(&'static str, String)>,
}

impl TopicMessage {
    /// SNS's default limit, for one message and for a whole batch alike.
    pub(crate) const MAX_BYTES: usize = 262_144;

    pub(crate) fn new(id: &str, title: &str, body: &str) -> Self {
        // SNS takes fewer than 100 characters, and some of its documents say only ASCII.
        let subject = format!("[EKS access] {title}").replace(|c: char| !c.is_ascii(), "?");
        // XML, and so SQS, has no place for these two. In JSON the escapes mean the same.
        let body = body.replace('\u{fffe}', r"\ufffe").replace('\u{ffff}', r"\uffff");
        Self { id: id.to_owned(), subject: line(&subject, 99), body, attributes: Vec::new() }
    }

    /// No less than what SNS counts against [`Self::MAX_BYTES`].
    pub(crate) fn bytes(&self) -> usize {
        let attributes =
            self.attributes.iter().map(|(name, value)| name.len() + "String".len() + value.len());
        self.subject.len() + self.body.len() + attributes.sum::<usize>()
    }
}
