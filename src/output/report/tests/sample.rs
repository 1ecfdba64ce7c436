//! Builds sample reports that use every field.

use jiff::Timestamp;

use crate::model::report::{
    AccountSummary, Blocker, ClusterSummary, Compliance, CopyNote, Coverage, Loaded, Migration,
    PlannedChange, PolicyResult, PolicySummary, PrincipalSummary, Report, Stage, Verdict,
};
use crate::model::roster::{
    AdminLevel, HolderKind, Link, Name, NameList, Party, Personal, Privilege, Roster, RosterRow,
    RouteStep, SignIn, Usable, Way,
};
use crate::model::{
    Author, AuthorSource, Cause, ClusterArn, Confidence, Evidence, Excerpt, Finding, Gap, Mode,
    MuteNote, Severity, Source, Status, Unread, stable_id,
};
use crate::output::report::RuleDoc;

const FARGATE: &str = "arn:aws:iam::111122223333:role/fargate-pods";

pub(crate) struct Sample<'a> {
    /// A text that is appended to each string that could be untrusted.
    pub suffix: &'a str,
}

pub(crate) const PLAIN: Sample<'_> = Sample { suffix: "" };

fn at(time: &str) -> Timestamp {
    format!("2026-03-{time}:00Z").parse().unwrap()
}

pub(crate) fn empty() -> Report {
    Report::empty(at("10T09:00"))
}

pub(crate) fn arn(name: &str) -> ClusterArn {
    format!("arn:aws:eks:eu-west-1:111122223333:cluster/{name}").parse().unwrap()
}

pub(crate) fn rules() -> Vec<RuleDoc> {
    let explanation =
        "**What it finds.** A row that `mapRoles` will lose.\n\nDeclare it.\n".to_owned();
    vec![RuleDoc { id: "revert-pending", title: "The next apply erases a row", explanation }]
}

impl Sample<'_> {
    fn text(&self, text: &str) -> String {
        format!("{text}{}", self.suffix)
    }

    fn mute(&self) -> MuteNote {
        let reason = self.text("Planned for April.");
        let owner = self.text("platform");
        MuteNote { reason, owner, expires: "2026-04-30".parse().ok() }
    }

    pub(crate) fn excerpt(&self, file: Option<&str>) -> Excerpt {
        Excerpt {
            file: file.map(|file| self.text(file)),
            key: self.text("mapRoles"),
            line: 9,
            column: 12,
            length: FARGATE.len(),
            first_line: 9,
            first_column: 1,
            lines: vec![self.text(&format!("- rolearn: {FARGATE}")), self.text("  username: pods")],
        }
    }

    fn finding(&self, rule: &str, severity: Severity, cluster: Option<&str>) -> Finding {
        Finding {
            id: self.text(&stable_id(&[rule])),
            rule: self.text(rule),
            severity,
            confidence: Confidence::High,
            status: Status::New,
            cluster: cluster.map(arn),
            principal: Some(self.text(FARGATE)),
            summary: self.text("role/fargate-pods needs a look."),
            evidence: vec![Evidence::new(Source::AccessEntries, self.text("It has no entry."))],
            fix: self.text("Create one.").parse().unwrap(),
            changed_by: None,
            first_seen: None,
            last_seen: None,
            mute: None,
            policy: None,
            cause: None,
            place_to_fix: None,
            own_consequence: None,
            short_summary: None,
            known: None,
            worsening: None,
        }
    }

    fn detailed(&self, cluster: Option<&str>, file: Option<&str>) -> Finding {
        let row = Evidence::new(Source::AwsAuth, self.text("EKS added this row."));
        let who = self.text("eks:fargate-manager");
        Finding {
            confidence: Confidence::Medium,
            summary: self.text(
                "The next `terraform apply` erases the row of role/fargate-pods, and from then on \
                 no Fargate pod can start in this cluster.",
            ),
            evidence: vec![Evidence { excerpt: Some(self.excerpt(file)), ..row }],
            fix: self
                .text(&format!(
                    "Declare the row, or give the role an entry:\naws eks create-access-entry \
                 --cluster-name shop --type FARGATE_LINUX --principal-arn {FARGATE}"
                ))
                .parse()
                .unwrap(),
            changed_by: Some(Box::new(Author {
                who,
                at: Some(at("08T07:30")),
                source: AuthorSource::AuditLog,
            })),
            ..self.finding("revert-pending", Severity::Critical, cluster)
        }
    }

    /// A role that six people hold, of whom only the last has signed in.
    fn roster_row(&self) -> RosterRow {
        let name = |number| Name {
            name: self.text(&format!("person{number}@example.com")),
            kind: HolderKind::Person,
        };
        let personal = |last_use| Personal { last_use, privilege: None };
        let used = SignIn::On(jiff::civil::date(2026, 3, 9));
        let party = Party {
            way: Way {
                usable: Usable::Unknown,
                caller: Some(self.text("anyone")),
                links: vec![Link { step: "can assume".into(), to: self.text("role/deployer") }],
                conditions: vec![self.text("only with MFA")],
            },
            names: NameList::new((1..=6).map(name).collect()),
            usual: personal(SignIn::NoneSince(jiff::civil::date(2026, 1, 1))),
            exceptions: vec![(5, personal(used))],
        };
        RosterRow {
            identity: self.text("arn:aws:iam::111122223333:role/deployer"),
            principal: self.text("role/deployer"),
            members: vec![self.text("user/bootstrap")],
            privilege: Privilege {
                level: "can become admin".into(),
                rights: self.text("edit in shop"),
                admin: Some(AdminLevel::CanBecomeAdmin),
                steps: vec![RouteStep { action: self.text("create a pod"), by: self.text("edit") }],
                doubts: vec![self.text("the SCPs were not read")],
            },
            last_use: used,
            parties: vec![party],
        }
    }

    pub(crate) fn cluster(&self, name: &str, mode: Mode, verdict: Verdict) -> ClusterSummary {
        let stage = match verdict {
            Verdict::Done => Stage::Done,
            Verdict::Ready => Stage::Ready,
            Verdict::Blocked => Stage::NotStarted,
            Verdict::Unknown => Stage::Unknown,
        };
        ClusterSummary {
            roster: Roster {
                rows: vec![self.roster_row()],
                missing: vec![self.text("aws-auth was not read")],
            },
            arn: arn(name),
            account_name: Some(self.text("retail")),
            organizational_units: vec!["r-ab12".to_owned(), "ou-ab12-retail01".to_owned()],
            tags: Some([("team".to_owned(), self.text("payments"))].into()),
            authentication_mode: Some(mode),
            migration: Migration { verdict, stage, blockers: Vec::new(), unknowns: Vec::new() },
            policies: Vec::new(),
            cis: crate::model::CisHolders::default(),
            aws_auth_copy: None,
            principals: vec![PrincipalSummary {
                principal: self.text(FARGATE),
                row: Some(self.text("pods, in system:nodes")),
                entry: (mode != Mode::ConfigMap).then(|| self.text("FARGATE_LINUX")),
                effective: self.text("a node"),
            }],
        }
    }

    pub(crate) fn gap(&self, cluster: &str, source: Source) -> Gap {
        let cause = self.text("No answer in 15 s.");
        let fix = self.text("Scan from its VPC.");
        Gap::in_cluster(&arn(cluster), source, &Unread::new(Cause::Unreachable, cause, fix))
    }

    pub(crate) fn fleet(&self) -> Report {
        let mut shop = self.cluster("shop", Mode::ConfigMap, Verdict::Blocked);
        shop.migration.blockers.push(Blocker {
            principal: Some(self.text(FARGATE)),
            reason: self.text("Its row has no entry."),
            fix: self.text("Create one.").parse().unwrap(),
            needs_decision: false,
        });
        let result = |result, unknowns| PolicyResult {
            policy: "admins".to_owned(),
            result,
            unknowns,
            account_admins: Vec::new(),
        };
        shop.policies.push(result(Compliance::Fail, Vec::new()));
        let mut private = self.cluster("private", Mode::ApiAndConfigMap, Verdict::Unknown);
        private
            .policies
            .push(result(Compliance::Unknown, vec![self.text("aws-auth was not read")]));
        private.migration.unknowns.push(self.text("aws-auth was not read."));
        private.aws_auth_copy =
            Some(CopyNote { origin: self.text("the audit log"), as_of: at("07T08:00") });
        let denied = Unread::new(Cause::Denied, self.text("An SCP denies it."), self.text("Ask."));
        let region = Gap::in_account(shop.arn.account, Source::Region, &denied);
        let account = AccountSummary {
            name: shop.account_name.clone(),
            units: shop.organizational_units.clone(),
        };
        let mut report = Report {
            accounts: [(shop.arn.account, account)].into(),
            team_tag: "team".to_owned(),
            policies: vec![PolicySummary {
                id: "admins".to_owned(),
                requirement: self.text("Only role/platform may be admin."),
                severity: Severity::High,
                pass: 0,
                fail: 1,
                unknown: 1,
            }],
            coverage: Coverage {
                accounts: 1,
                accounts_read: 1,
                regions: 2,
                regions_read: 1,
                distinct_regions: 2,
                clusters: 4,
                clusters_read: 2,
                files: 0,
            },
            clusters: vec![
                shop,
                private,
                self.cluster("batch", Mode::Api, Verdict::Done),
                self.cluster("vault", Mode::ConfigMap, Verdict::Unknown),
            ],
            findings: vec![
                Finding {
                    status: Status::Open,
                    first_seen: Some(at("08T08:00")),
                    last_seen: Some(at("10T09:00")),
                    ..self.detailed(Some("shop"), None)
                },
                self.finding("legacy-mode", Severity::Info, Some("shop")),
                self.finding("dead-entry", Severity::Low, Some("batch")),
                Finding {
                    status: Status::Muted,
                    mute: Some(self.mute().into()),
                    ..self.finding("dual-conflict", Severity::Critical, Some("batch"))
                },
                Finding {
                    status: Status::Resolved,
                    ..self.finding("manual-edit", Severity::High, Some("deleted"))
                },
            ],
            gaps: vec![
                self.gap("private", Source::AwsAuth),
                self.gap("vault", Source::AwsAuth),
                Gap { region: Some(self.text("sa-east-1")), accepted: Some(self.mute()), ..region },
            ],
            notes: vec![self.text("The mute of team-a matches nothing.")],
            ..empty()
        };
        report.sort();
        report
    }

    pub(crate) fn lint(&self) -> Report {
        Report {
            coverage: Coverage { files: 1, ..Coverage::default() },
            findings: vec![self.detailed(None, Some("./k8s/aws auth.yaml"))],
            loaded: Some(Loaded { roles: vec![], users: vec![], accounts: vec![self.text("1")] }),
            ..empty()
        }
    }

    pub(crate) fn plan(&self) -> Report {
        let change = |effect, before: Option<&str>, after: Option<&str>| PlannedChange {
            cluster: Some(self.text("shop")),
            principal: self.text(FARGATE),
            effect,
            before: before.map(|text| self.text(text)),
            after: after.map(|text| self.text(text)),
        };
        let unknown =
            Unread::new(Cause::Failed, self.text("Known after apply."), self.text("Plan again."));
        Report {
            coverage: Coverage { files: 1, ..Coverage::default() },
            findings: vec![self.detailed(None, None)],
            gaps: vec![Gap::new(Source::Plan, &unknown)],
            changes: Some(vec![
                change("gains", None, Some("view")),
                change("loses", Some("a node"), None),
            ]),
            ..empty()
        }
    }
}
