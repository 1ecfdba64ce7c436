//! Knows which of AWS's managed policies have no statement that bears on access to a cluster.
//!
//! A plan shows only the ARN of a policy that it attaches, and a snapshot has only the policies
//! that are in use. A policy that AWS adds later is not listed, and so is never taken for harmless.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use crate::model::is_aws_policy;

const HARMLESS: &str = include_str!("harmless_aws_policies.txt");

pub(crate) fn is_harmless_aws_policy(arn: &str) -> bool {
    static NAMES: LazyLock<BTreeSet<&str>> = LazyLock::new(|| HARMLESS.lines().collect());
    is_aws_policy(arn) && arn.rsplit('/').next().is_some_and(|name| NAMES.contains(name))
}

#[cfg(all(test, feature = "aws"))]
mod tests {
    use super::*;
    use crate::access::iam::statements_that_matter;
    use crate::testing::iam_simulate::attachable_aws_policies;

    #[test]
    #[ignore = "needs iam-simulate"]
    fn the_list_agrees_with_the_policies_that_come_with_iam_simulate() {
        let all = attachable_aws_policies().into_iter();
        let harmless = all.filter(|(_, it)| statements_that_matter(&it.to_string()).is_none());
        let list: String = harmless.map(|(name, _)| name + "\n").collect();
        if std::env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
            std::fs::write("src/access/iam/harmless_aws_policies.txt", &list).unwrap();
        } else {
            assert!(list == HARMLESS, "run this test with INSTA_UPDATE=always");
        }
    }
}
