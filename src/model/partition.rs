//! AWS's partitions, which are separate clouds with their own ARNs, host names and Regions.

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Partition {
    pub name: &'static str,
    pub dns_suffix: &'static str,
    /// The prefix that the names of all the partition's Regions share.
    region_prefix: &'static str,
    /// The Regions that are enabled in every account.
    pub default_regions: &'static [&'static str],
    /// The Regions that an account has to opt in to, as far as this release knows them.
    pub opt_in_regions: &'static [&'static str],
}

const COMMERCIAL: Partition = Partition {
    name: "aws",
    dns_suffix: "amazonaws.com",
    region_prefix: "",
    default_regions: &[
        "ap-northeast-1",
        "ap-northeast-2",
        "ap-northeast-3",
        "ap-south-1",
        "ap-southeast-1",
        "ap-southeast-2",
        "ca-central-1",
        "eu-central-1",
        "eu-north-1",
        "eu-west-1",
        "eu-west-2",
        "eu-west-3",
        "sa-east-1",
        "us-east-1",
        "us-east-2",
        "us-west-1",
        "us-west-2",
    ],
    opt_in_regions: &[
        "af-south-1",
        "ap-east-1",
        "ap-east-2",
        "ap-south-2",
        "ap-southeast-3",
        "ap-southeast-4",
        "ap-southeast-5",
        "ap-southeast-6",
        "ap-southeast-7",
        "ca-west-1",
        "eu-central-2",
        "eu-south-1",
        "eu-south-2",
        "il-central-1",
        "me-central-1",
        "me-south-1",
        "mx-central-1",
    ],
};

const OTHERS: &[Partition] = &[
    Partition::non_commercial(
        "aws-cn",
        "amazonaws.com.cn",
        "cn-",
        &["cn-north-1", "cn-northwest-1"],
    ),
    Partition::non_commercial(
        "aws-us-gov",
        "amazonaws.com",
        "us-gov-",
        &["us-gov-east-1", "us-gov-west-1"],
    ),
    Partition::non_commercial("aws-eusc", "amazonaws.eu", "eusc-", &["eusc-de-east-1"]),
    Partition::non_commercial(
        "aws-iso",
        "c2s.ic.gov",
        "us-iso-",
        &["us-iso-east-1", "us-iso-west-1"],
    ),
    Partition::non_commercial(
        "aws-iso-b",
        "sc2s.sgov.gov",
        "us-isob-",
        &["us-isob-east-1", "us-isob-west-1"],
    ),
    Partition::non_commercial("aws-iso-e", "cloud.adc-e.uk", "eu-isoe-", &["eu-isoe-west-1"]),
    Partition::non_commercial(
        "aws-iso-f",
        "csp.hci.ic.gov",
        "us-isof-",
        &["us-isof-east-1", "us-isof-south-1"],
    ),
];

impl Partition {
    /// Returns the Region in which IAM answers, for the partitions where that is documented.
    pub(crate) fn iam_region(partition: &str) -> Option<&'static str> {
        match partition {
            "aws" => Some("us-east-1"),
            "aws-cn" => Some("cn-north-1"),
            "aws-us-gov" => Some("us-gov-west-1"),
            _ => None,
        }
    }

    const fn non_commercial(
        name: &'static str,
        dns_suffix: &'static str,
        region_prefix: &'static str,
        default_regions: &'static [&'static str],
    ) -> Self {
        Self { name, dns_suffix, region_prefix, default_regions, opt_in_regions: &[] }
    }

    /// A Region that matches no other partition is taken to be commercial, as it is in the AWS
    /// SDKs.
    pub(crate) fn of_region(region: &str) -> &'static Self {
        OTHERS.iter().find(|other| region.starts_with(other.region_prefix)).unwrap_or(&COMMERCIAL)
    }
}
