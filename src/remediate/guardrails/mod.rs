//! Writes two policies that prevent what the auditor otherwise reports: an SCP for the calls that
//! change access, and an admission policy for aws-auth. Each comes with an account of its effect.

pub(crate) mod admission;
mod guardrail;
mod history;
mod principals;
pub(crate) mod scp;

pub(crate) use guardrail::{Guardrail, Histories, Known};

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum GuardrailKind {
    Scp,
    AdmissionPolicy,
}
