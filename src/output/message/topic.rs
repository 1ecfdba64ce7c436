//! Wraps a body of any format as a message for an SNS topic.

use super::text::line;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct TopicMessage {
    /// A FIFO topic uses this as the deduplication ID.
    pub id: String,
    pub subject: String,
    pub body: String,
    pub attributes: Vec<(&'static str, String)>,
}

impl TopicMessage {
    /// SNS's default limit, for one message and for a whole batch alike.
    pub(crate) const MAX_BYTES: usize = 262_144;

    pub(crate) fn new(id: &str, title: &str, body: &str) -> Self {
        // A subject must be under 100 characters, and some SNS documents allow only ASCII.
        let subject = format!("[EKS access] {title}").replace(|c: char| !c.is_ascii(), "?");
        // SQS refuses these two characters, as XML does. In a JSON body, the escapes mean the same.
        let body = body.replace('\u{fffe}', r"\ufffe").replace('\u{ffff}', r"\uffff");
        Self { id: id.to_owned(), subject: line(&subject, 99), body, attributes: Vec::new() }
    }

    /// Returns an upper bound on the size that SNS counts against [`Self::MAX_BYTES`].
    pub(crate) fn bytes(&self) -> usize {
        let attributes =
            self.attributes.iter().map(|(name, value)| name.len() + "String".len() + value.len());
        self.subject.len() + self.body.len() + attributes.sum::<usize>()
    }
}
