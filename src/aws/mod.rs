//! Every call to AWS, Kubernetes and Slack, and every file that is read or written.

mod call;
pub(crate) mod collect;
pub(crate) mod publish;
pub(crate) mod storage;
