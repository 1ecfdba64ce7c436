//! The `extract` command, which reduces a state, plan, template or manifest to its access
//! resources.

use super::exit::Exit;
use super::output::{Sink, read_input};
use crate::app::declared::{MAX_OTHER_BYTES, parameters_beside};
use crate::app::failure::Failure;
use crate::aws::storage::{Location, Storage};
use crate::drift::declared::{ClusterHint, Document, FORMS, MAX_BYTES, Origin, Parameters};
use crate::output::write_json;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Any file that `scan --declared` reads. Use `-` for standard input.
    file: Location,
    /// The name or ARN of the cluster, for resources that do not name their cluster.
    #[arg(long)]
    cluster: Option<String>,
    /// The parameters of a CloudFormation template, as JSON in any form that the AWS CLI takes.
    /// By default, those of `eks.yaml` are in `eks.parameters.json`, if that file exists.
    #[arg(long, value_name = "FILE")]
    parameters: Option<Location>,
    #[command(flatten)]
    sink: Sink,
}

pub(super) async fn run(args: Args, storage: &Storage) -> Result<Exit, Failure> {
    let (name, bytes) = read_input(storage, &args.file, MAX_BYTES).await?;
    let mut document = Document::parse(&name, &bytes).map_err(Failure::input)?;
    let parameters = match &args.parameters {
        Some(file) => {
            let (name, bytes) = read_input(storage, file, MAX_OTHER_BYTES).await?;
            Some(Parameters::parse(&name, &bytes).map_err(Failure::input)?)
        }
        None => (parameters_beside(storage, &args.file, &document, &bytes).await)
            .map_err(Failure::input)?,
    };
    if let Some(parameters) = &parameters {
        document = Document::parse_with(&name, &bytes, Some(parameters)).map_err(Failure::input)?;
    }
    // A Terraform state or plan with no access resources is still written, because it must replace
    // the previous extract.
    if document.is_empty() && document.extracted_from == Origin::Manifests {
        return Err(Failure::input(format!("{name} declares no cluster access; give {FORMS}")));
    }
    document.cluster = args.cluster.or(document.cluster);
    let clusters = document.by_cluster(None).map_err(Failure::input)?;
    if let Some(unsupported) = &document.unsupported {
        tracing::warn!("{}; a scan reports that as a gap", unsupported.why(&name).cause);
    } else if clusters.is_empty() && document.dependencies.is_empty() {
        tracing::warn!("{name} declares no cluster access");
    } else if clusters.keys().any(ClusterHint::is_blank) {
        tracing::warn!("{name} does not say which cluster it is for; name it with --cluster");
    }
    let unknown = document
        .resources
        .iter()
        .find_map(|resource| Some((&resource.address, resource.change.latest().unknown_fields()?)));
    if let Some((address, fields)) =
        unknown.filter(|_| document.extracted_from == Origin::Manifests)
    {
        tracing::warn!("{address} in {name}: {fields} is not known; a scan reports that as a gap");
    }
    args.sink.write(storage, |out| write_json(&document, out)).await?;
    Ok(Exit::Clean)
}
