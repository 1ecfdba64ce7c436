//! Tells the roles of AWS's own services from those in which customers run their code.

use super::{Callers, TrustPolicy};

/// The services that run their customers' code, or that any role may be passed to.
const SERVICES_FOR_CUSTOMERS: [&str; 14] = [
    "apprunner",
    "batch",
    "bedrock",
    "cloudformation",
    "codebuild",
    "ec2",
    "ecs-tasks",
    "glue",
    "lambda",
    "pods",
    "sagemaker",
    "scheduler",
    "ssm",
    "states",
];

impl TrustPolicy {
    /// Whether only a service of AWS uses the role, for work that AWS defines.
    pub(crate) fn is_of_aws_service(&self) -> bool {
        let is_for_aws = |callers: &Callers| match callers {
            Callers::Service { name } => {
                !name.split('.').any(|it| SERVICES_FOR_CUSTOMERS.contains(&it))
            }
            _ => false,
        };
        let trustees = self.known_trustees();
        self.role.has_service_path()
            || (!trustees.is_empty() && trustees.iter().all(|it| is_for_aws(&it.callers)))
    }
}
