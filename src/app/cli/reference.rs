//! The `rules`, `explain`, `schema` and `completions` commands, which print reference material that
//! is generated from the code.

use std::io::{self, Write};

use serde::Serialize;

use super::exit::Exit;
use super::output::print;
use super::terminal::stdout_width;
use crate::app::failure::Failure;
use crate::app::settings::ConfigFile;
use crate::model::{Control, Severity};
use crate::output::json::sns::SnsMessage;
use crate::output::json::{schema_of, v1};
use crate::output::{table, write_json};
use crate::rules::Rule;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// The whole catalogue, as in `docs/rules.md`.
    Markdown,
}

#[derive(clap::Args)]
pub(super) struct RulesArgs {
    /// The format of the list.
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Document {
    Config,
    Report,
    Sns,
}

#[derive(Serialize)]
struct ListedRule {
    id: &'static str,
    family: String,
    severity: Severity,
    title: &'static str,
    explanation: String,
    controls: Vec<Control>,
}

fn show(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Exit, Failure> {
    print(fill).map(|()| Exit::Clean)
}

pub(super) fn rules(args: &RulesArgs) -> Result<Exit, Failure> {
    let rules = Rule::all().iter();
    show(|out| match args.format {
        Format::Text => {
            let rows = rules
                .map(|rule| vec![rule.id.into(), rule.severity.to_string(), rule.title.into()]);
            write!(
                out,
                "{}",
                table::render(
                    &["RULE", "SEVERITY", "WHAT"],
                    &rows.collect::<Vec<_>>(),
                    stdout_width()
                )
            )
        }
        Format::Json => {
            let listed = rules.map(|rule @ &&Rule { id, severity, title, .. }| ListedRule {
                id,
                family: rule.family.to_string(),
                severity,
                title,
                explanation: rule.explanation(),
                controls: Control::of(rule.controls),
            });
            write_json(
                &serde_json::json!({ "schema_version": 1, "rules": listed.collect::<Vec<_>>() }),
                out,
            )
        }
        Format::Markdown => catalogue(out),
    })
}

fn catalogue(out: &mut dyn Write) -> io::Result<()> {
    out.write_all(include_bytes!("rules_intro.md"))?;
    writeln!(out, "\n## All rules\n\n| Rule | Severity | What |\n| --- | --- | --- |")?;
    for Rule { id, severity, title, .. } in Rule::all() {
        writeln!(out, "| [`{id}`](#{id}) | {severity} | {title} |")?;
    }
    for family in Rule::all().chunk_by(|a, b| a.family == b.family) {
        writeln!(out, "\n## {}", family[0].family)?;
        for rule in family {
            write!(
                out,
                "\n### {}\n\n{}. Default severity: {}.\n\n{}",
                rule.id,
                rule.title,
                rule.severity,
                rule.explanation()
            )?;
        }
    }
    Ok(())
}

pub(super) fn explain(id: &str) -> Result<Exit, Failure> {
    let rule = Rule::named(id).map_err(Failure::input)?;
    let width = stdout_width();
    let explanation = rule.explanation().replace("**", "");
    let title = width.lines(&format!("{} ({}): {}", rule.id, rule.severity, rule.title));
    let text: String = explanation.lines().map(|line| width.paragraph("", line)).collect();
    show(|out| write!(out, "{title}\n{text}"))
}

pub(super) fn schema(of: Document) -> Result<Exit, Failure> {
    let schema = match of {
        Document::Config => ConfigFile::schema(),
        Document::Report => schema_of::<v1::Report<'_>>(),
        Document::Sns => schema_of::<SnsMessage<'_>>(),
    };
    show(|out| write_json(&schema, out))
}

pub(super) fn completions(
    shell: clap_complete::Shell,
    command: &mut clap::Command,
) -> Result<Exit, Failure> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, command, command.get_name().to_owned(), &mut script);
    show(|out| out.write_all(&script))
}
