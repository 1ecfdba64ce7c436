//! A change that may bear on access, and that could not be applied to the snapshot.

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Unapplied {
    pub address: String,
    /// The words that follow the address in a sentence.
    pub cause: String,
    pub fix: &'static str,
}

impl Unapplied {
    pub(crate) const SCAN: &str =
        "Add --account or --region to scan the cluster, or give a --snapshot that has it.";
    pub(crate) const APPLY_FIRST: &str = "Apply what it depends on first (-target), or build the \
        value from known parts; then plan again.";
    pub(crate) const REVIEW: &str = "Review that change yourself. To let it pass, accept this gap in the config, by its `input`.";

    pub(crate) fn new(address: &str, cause: impl Into<String>, fix: &'static str) -> Self {
        Self { address: address.to_owned(), cause: cause.into(), fix }
    }
}
