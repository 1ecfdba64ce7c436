//! Gives `check-plan` the plans that real OpenTofu makes with the AWS and Kubernetes providers.

use serde_json::json;

use crate::support::trust::{GITHUB, subject};
use crate::support::{Cluster, Entry, Fake, HUB, Mode, Output, role};
use crate::tools::tool;

const PROVIDERS: &str = r#"
provider "aws" {}
provider "kubernetes" {}
locals {
  github = "token.actions.githubusercontent.com"
}
data "aws_iam_policy_document" "repository" {
  for_each = { infra = "repo:acme/infra:ref:refs/heads/main", any = "repo:*" }
  statement {
    actions = ["sts:AssumeRoleWithWebIdentity"]
    principals {
      type        = "Federated"
      identifiers = ["arn:aws:iam::111111111111:oidc-provider/${local.github}"]
    }
    condition {
      test     = "StringLike"
      variable = "${local.github}:sub"
      values   = [each.value]
    }
  }
}
"#;

/// A root module in the account of the cluster `prod`, where the group `developers` may sign in.
struct Project {
    fake: Fake,
}

impl Project {
    fn start() -> Self {
        let fake = Fake::start();
        let developers = Entry::standard(&role("Dev")).groups(&["developers"]);
        fake.add(Cluster::healthy("prod", Mode::Api).entry(developers));
        fake.cli("scan --save-snapshot live.json --fail-on never").run().exits(0);
        fake.write("providers.tf", PROVIDERS);
        Self { fake }
    }

    /// Plans `code`, and checks the plan against the scan. An extract must give the same answer.
    fn check(&self, code: &str) -> Output {
        let tofu = |arguments| tool(&self.fake, &format!("tofu {arguments}")).run().exits(0);
        self.fake.write("main.tf", code);
        tofu("init");
        tofu("plan -refresh=false -out plan");
        self.fake.write("plan.json", tofu("show -json plan").stdout);
        self.fake.write("extract.json", self.fake.cli("extract plan.json").run().exits(0).stdout);
        let [plan, extract] = ["plan", "extract"]
            .map(|it| self.fake.cli(&format!("check-plan {it}.json --snapshot live.json")).json());
        assert_eq!((plan.rules(), plan.gaps().len()), (extract.rules(), extract.gaps().len()));
        plan
    }
}

fn role_with_entry(trust: &str, policy: &str) -> String {
    format!(
        r#"
resource "aws_iam_role" "ci" {{
  name_prefix        = "ci-"
  assume_role_policy = {trust}
}}
resource "aws_iam_role_policy_attachment" "ci" {{
  role       = aws_iam_role.ci.name
  policy_arn = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"
}}
resource "aws_eks_access_entry" "ci" {{
  cluster_name  = "prod"
  principal_arn = aws_iam_role.ci.arn
}}
resource "aws_eks_access_policy_association" "ci" {{
  cluster_name  = aws_eks_access_entry.ci.cluster_name
  principal_arn = aws_eks_access_entry.ci.principal_arn
  policy_arn    = "arn:aws:eks::aws:cluster-access-policy/AmazonEKS{policy}Policy"
  access_scope {{
    type = "cluster"
  }}
}}
"#
    )
}

fn trusting(repository: &str) -> String {
    format!("data.aws_iam_policy_document.repository[\"{repository}\"].json")
}

#[test]
#[ignore = "needs OpenTofu with the AWS and Kubernetes providers"]
fn a_new_role_with_its_entry_passes_unless_strangers_can_assume_it() {
    let project = Project::start();
    let output = project.check(&role_with_entry(&trusting("infra"), "View")).exits(0);
    assert!(output.rules().is_empty() && output.gaps().is_empty(), "{output}");
    output.prints("AmazonEKSViewPolicy");

    let output = project.check(&role_with_entry(&trusting("any"), "ClusterAdmin")).exits(1);
    assert_eq!(output.finding("role-open-to-outsiders")["severity"], "critical");

    // OpenTofu reads this document only during the apply, because it names a new role.
    let chained = format!(
        r#"
resource "aws_iam_role" "first" {{
  name               = "first"
  assume_role_policy = {}
}}
data "aws_iam_policy_document" "late" {{
  statement {{
    actions = ["sts:AssumeRole"]
    principals {{
      type        = "AWS"
      identifiers = [aws_iam_role.first.arn]
    }}
  }}
}}
{}"#,
        trusting("any"),
        role_with_entry("data.aws_iam_policy_document.late.json", "ClusterAdmin")
    );
    let output = project.check(&chained).exits(1);
    let open = output.finding("role-open-to-outsiders").to_string();
    assert!(open.contains("role/first") && open.contains("role/ci-"), "{open}");
}

#[test]
#[ignore = "needs OpenTofu with the AWS and Kubernetes providers"]
fn a_binding_a_trust_policy_and_a_provisioner_cannot_slip_through() {
    let project = Project::start();
    let binding = |kind: &str, namespace: &str, role: &str| {
        format!(
            r#"
resource "kubernetes_{kind}_v1" "developers" {{
  metadata {{
    name = "developers"
    {namespace}
  }}
  role_ref {{
    api_group = "rbac.authorization.k8s.io"
    kind      = "ClusterRole"
    name      = "{role}"
  }}
  subject {{
    kind = "Group"
    name = "developers"
  }}
}}
"#
        )
    };
    let output = project.check(&binding("cluster_role_binding", "", "cluster-admin")).exits(1);
    assert_eq!(output.finding("plan-grants-admin")["principal"], role("Dev"));
    project.check(&binding("role_binding", "namespace = \"shop\"", "view")).exits(0);

    let provisioner = r#"
resource "terraform_data" "bootstrap" {
  provisioner "local-exec" {
    command = "kubectl -n kube-system delete configmap aws-auth"
  }
}
"#;
    assert_eq!(project.check(provisioner).exits(3).gap()["input"], "terraform_data.bootstrap");

    let trust = subject(GITHUB, "repo:acme/infra:ref:refs/heads/main");
    let attributes = json!({
        "id": "Admin", "name": "Admin", "arn": role("Admin"), "path": "/",
        "assume_role_policy": json!({"Version": "2012-10-17", "Statement": [trust]}).to_string(),
    });
    let admin = json!({
        "mode": "managed", "type": "aws_iam_role", "name": "admin",
        "provider": "provider[\"registry.opentofu.org/hashicorp/aws\"]",
        "instances": [{"attributes": attributes}],
    });
    let state = json!({"version": 4, "serial": 1, "lineage": HUB, "resources": [admin]});
    project.fake.write("terraform.tfstate", state.to_string());
    let opened = format!(
        "resource \"aws_iam_role\" \"admin\" {{\nname = \"Admin\"\nassume_role_policy = {}\n}}\n",
        trusting("any")
    );
    let output = project.check(&opened).exits(1);
    assert_eq!(output.finding("role-open-to-outsiders")["principal"], role("Admin"));
}

#[test]
#[ignore = "needs OpenTofu with the AWS and Kubernetes providers"]
fn references_are_followed_through_the_shapes_of_the_usual_module() {
    let project = Project::start();
    project.fake.write("eks/main.tf", include_str!("../fixtures/eks-cluster-stand-in.tf"));
    let code = |viewers: &str, more: &str| {
        format!(
            r#"
resource "aws_iam_role" "admin" {{
  name_prefix        = "admin-"
  assume_role_policy = {}
}}
resource "aws_iam_role" "viewer" {{
  name               = "viewer"
  assume_role_policy = {viewers}
}}
module "eks" {{
  source = "./eks"
  name   = "fresh"
  access_entries = {{
    admin  = {{ principal_arn = aws_iam_role.admin.arn, policies = {{ all = "AmazonEKSClusterAdminPolicy" }} }}
    viewer = {{ principal_arn = aws_iam_role.viewer.arn, policies = {{ read = "AmazonEKSViewPolicy" }} }}
    {more}
  }}
}}
"#,
            trusting("infra")
        )
    };
    let output = project.check(&code(&trusting("infra"), "")).exits(0);
    assert!(output.rules().is_empty() && output.gaps().is_empty(), "{output}");

    // The open role is the viewer. If the gate confused the two, this would be critical.
    let nodes = "eks_auto = { principal_arn = module.eks.node_iam_role_arn, type = \"EC2\" }";
    let output = project.check(&code(&trusting("any"), nodes)).exits(1);
    let open = output.finding("role-open-to-outsiders");
    assert_eq!((&open["principal"], &open["severity"]), (&json!(role("viewer")), &json!("high")));
    output.finding("plan-will-fail");
    output.prints("EKS makes itself");
}
