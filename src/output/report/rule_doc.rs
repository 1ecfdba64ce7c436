//! Defines the description of a rule that SARIF and HTML reports include.

#[derive(Debug, Clone)]
pub(crate) struct RuleDoc {
    pub id: &'static str,
    pub title: &'static str,
    pub explanation: String,
}
