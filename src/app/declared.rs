//! Reads the files of one `--declared` source, and the parameters of its templates.

use crate::aws::storage::{Location, Storage, StorageError};
use crate::drift::declared::{self, Document, Folder, Origin, Parameters, Treatment};
use crate::model::Cause;

/// Parameter files, and files that are only searched, are read up to this size.
pub(super) const MAX_OTHER_BYTES: u64 = 16 << 20;

/// What one file, folder or prefix holds.
#[derive(Default)]
pub(super) struct Contents {
    pub documents: Vec<Document>,
    /// Names the first file that gave no document and may declare entries, and says why.
    pub skipped: Option<String>,
    /// If one file of a folder cannot be read, the others are still used.
    pub errors: Vec<StorageError>,
}

impl Contents {
    pub(super) async fn read(storage: &Storage, location: &Location) -> Self {
        let mut contents = Self::default();
        match files(storage, location).await {
            Ok(files) => {
                for (file, treatment) in &files {
                    let added = match treatment {
                        Treatment::Read => contents.add(storage, file, file == location).await,
                        Treatment::Search => {
                            contents.search(storage, file).await;
                            continue;
                        }
                        Treatment::Skip => continue,
                    };
                    contents.errors.extend(added.err());
                }
            }
            Err(error) => contents.errors.push(error),
        }
        contents
    }

    /// A file that the user named must declare some access. A file in a folder need not.
    async fn add(
        &mut self,
        storage: &Storage,
        file: &Location,
        is_named: bool,
    ) -> Result<(), StorageError> {
        let name = file.to_string();
        let bytes = storage.require(file, declared::MAX_BYTES).await?.bytes;
        let parse = |parameters: Option<&Parameters>| {
            let fix = "If the file declares no access, leave it out.";
            Document::parse_with(&name, &bytes, parameters)
                .map_err(|error| StorageError::unusable(file, &error.cause, fix))
        };
        let mut document = parse(None)?;
        if let Some(parameters) = parameters_beside(storage, file, &document, &bytes).await? {
            document = parse(Some(&parameters))?;
        }
        if !document.is_empty() {
            self.documents.push(document);
        } else if is_named {
            let fix = format!("Give {}.", declared::FORMS);
            return Err(StorageError::unusable(file, &"it declares no cluster access", &fix));
        } else if document.extracted_from == Origin::Manifests && self.skipped.is_none() {
            self.skipped = declared::may_declare_entries(&name, &bytes);
        }
        Ok(())
    }

    async fn search(&mut self, storage: &Storage, file: &Location) {
        if self.skipped.is_none() {
            self.skipped = match storage.require(file, MAX_OTHER_BYTES).await {
                Ok(object) => declared::may_declare_entries(&file.to_string(), &object.bytes),
                Err(_) => Some(format!("{file} could not be searched for access entries")),
            };
        }
    }
}

/// Lists the files of a source, each with what to do with it.
async fn files(
    storage: &Storage,
    location: &Location,
) -> Result<Vec<(Location, Treatment)>, StorageError> {
    let listed = storage.expand(location, |_| true).await?;
    if listed == std::slice::from_ref(location) {
        return Ok(vec![(location.clone(), Treatment::Read)]);
    }
    let root = location.to_string();
    let relative = |file: &Location| {
        let path = file.to_string();
        path.strip_prefix(&root).unwrap_or(&path).trim_start_matches(['/', '\\']).to_owned()
    };
    let paths: Vec<_> = listed.iter().map(relative).collect();
    let folder = Folder::new(&location.absolute(), paths.iter().map(String::as_str));
    let listed = listed.into_iter().zip(&paths).map(|(file, path)| (file, folder.treatment(path)));
    let hidden = Storage::list_hidden(location, declared::is_tool_folder).into_iter();
    let hidden = hidden.filter(|file| folder.treatment(&relative(file)) != Treatment::Skip);
    Ok(listed.chain(hidden.map(|file| (file, Treatment::Search))).collect())
}

/// Reads the parameter file that lies beside a template, if there is one. `document` and `bytes`
/// are the template's.
pub(super) async fn parameters_beside(
    storage: &Storage,
    template: &Location,
    document: &Document,
    bytes: &[u8],
) -> Result<Option<Parameters>, StorageError> {
    if document.extracted_from != Origin::Manifests
        || document.is_empty()
        || !Parameters::may_apply_to(bytes)
    {
        return Ok(None);
    }
    let file = template.with_suffix(Parameters::SUFFIX);
    match storage.read(&file, MAX_OTHER_BYTES).await {
        Ok(object) => object.map(|object| parse_parameters(&file, &object.bytes)).transpose(),
        // S3 denies the read of a missing object to a caller who may not list the bucket. The
        // values that need the parameters are then gaps.
        Err(error) if error.cause() == Cause::Denied && matches!(file, Location::S3 { .. }) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn parse_parameters(file: &Location, bytes: &[u8]) -> Result<Parameters, StorageError> {
    let fix = "If it is not the template's parameter file, rename it.";
    Parameters::parse(&file.to_string(), bytes)
        .map_err(|error| StorageError::unusable(file, &error.cause, fix))
}
