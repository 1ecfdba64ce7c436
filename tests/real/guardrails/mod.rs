//! The SCP as `iam-simulate` decides it, and the admission policy on a real kube-apiserver.

mod admission;
mod scp;
