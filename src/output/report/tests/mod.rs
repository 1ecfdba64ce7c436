//! Tests every report format, with ordinary text and with hostile text.

pub(super) mod sample;

use std::io;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use strum::VariantNames;

use self::sample::{PLAIN, Sample};
use super::{Format, Layout, excerpt, render};
use crate::model::report::{Coverage, Report, Verdict};
use crate::model::text_safety::is_unprintable;
use crate::model::{Excerpt, Gap, Mode, Source};
use crate::output::json::v1;

const HOSTILE: Sample<'_> = Sample {
    suffix: "\r\nFORGED \u{1b}[2J\u{9b}\u{202e}\u{e0041} \"'></pre><script>x()</script> \
             ``` @team [a](http://b) | {0} &amp;",
};

fn formats() -> impl Iterator<Item = Format> {
    Format::VARIANTS.iter().map(|name| name.parse().unwrap())
}

/// Renders the report, and strips the colours from the text format.
fn shown(report: &Report, format: Format) -> String {
    let mut out = Vec::new();
    render(report, format, &sample::rules(), Layout::default(), &mut out).unwrap();
    let out = String::from_utf8(out).unwrap();
    if format != Format::Text {
        return out;
    }
    let mut pieces = out.split("\u{1b}[");
    let start = pieces.next().unwrap();
    let uncoloured = pieces.map(|piece| {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        rest.strip_prefix('m').expect("the only escapes are colours")
    });
    std::iter::once(start).chain(uncoloured).collect()
}

fn hostile_reports() -> [Report; 3] {
    [HOSTILE.fleet(), HOSTILE.lint(), HOSTILE.plan()]
}

fn last_line(report: &Report) -> String {
    shown(report, Format::Text).lines().last().unwrap().to_owned()
}

#[test]
fn a_fleet() {
    for format in [Format::Text, Format::Markdown, Format::Csv, Format::Sarif] {
        let shown = shown(&PLAIN.fleet(), format).replace(env!("CARGO_PKG_VERSION"), "VERSION");
        insta::assert_snapshot!(format!("fleet_{format}"), shown);
    }
}

#[test]
fn a_linted_file() {
    insta::assert_snapshot!(shown(&PLAIN.lint(), Format::Text));
    let sarif: Value = serde_json::from_str(&shown(&PLAIN.lint(), Format::Sarif)).unwrap();
    assert_eq!(
        sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"],
        serde_json::json!({
            "artifactLocation": { "uri": "k8s/aws%20auth.yaml" },
            "region": { "startLine": 9, "startColumn": 12, "endColumn": 55 },
        })
    );
}

#[test]
fn a_plan() {
    for format in [Format::Text, Format::Markdown] {
        insta::assert_snapshot!(format!("plan_{format}"), shown(&PLAIN.plan(), format));
    }
}

#[test]
fn only_a_full_reading_is_an_all_clear() {
    let coverage = Coverage { clusters: 1, clusters_read: 1, ..Coverage::default() };
    let mut report = Report { coverage, ..sample::empty() };
    assert_eq!(last_line(&report), "No findings. Read 1 of 1 cluster.");

    report.gaps.push(PLAIN.gap("shop", Source::Rbac));
    assert_eq!(
        last_line(&report),
        "No findings in what could be read. Read 1 of 1 cluster. Not everything was checked: 1 gap."
    );

    report.gaps.push(PLAIN.gap("shop", Source::AwsAuth));
    let ends_with = |report: &Report, places: &str| {
        let line = last_line(report);
        assert!(line.ends_with(&format!("INCOMPLETE: could not see {places}")), "{line}");
    };
    ends_with(&report, "who has access in 1 cluster (2 gaps in all).");

    let in_cluster = PLAIN.gap("shop", Source::AccessEntries);
    report.gaps.extend([Gap { cluster: None, ..in_cluster.clone() }, in_cluster.clone()]);
    ends_with(&report, "who has access in 1 cluster and 1 account (4 gaps in all).");

    report.gaps = vec![Gap { cluster: None, account: None, ..in_cluster.clone() }];
    ends_with(&report, "everyone who has access (1 gap in all).");
    report.gaps.push(in_cluster);
    ends_with(&report, "who has access in 1 cluster, and perhaps elsewhere (2 gaps in all).");
}

#[test]
fn every_format_shows_a_gap() {
    let report = Report { gaps: vec![PLAIN.gap("shop", Source::AwsAuth)], ..sample::empty() };
    for format in formats() {
        let shown = shown(&report, format);
        for part in ["cluster/shop", "No answer in 15 s.", "Scan from its VPC."] {
            assert!(shown.contains(part), "{format} lacks {part}");
        }
    }
}

#[test]
fn a_plan_with_a_gap_or_a_finding_does_not_promise_that_nothing_changes() {
    let unsure = Report { changes: Some(Vec::new()), ..PLAIN.plan() };
    let failed = Report { gaps: Vec::new(), ..unsure.clone() };
    let sure = Report { findings: Vec::new(), ..failed.clone() };
    let both = unsure.clone();
    let unsure = Report { findings: Vec::new(), ..unsure };
    for format in [Format::Text, Format::Markdown, Format::Html] {
        assert!(shown(&sure, format).contains("Nobody loses"), "{format}");
        assert!(!shown(&unsure, format).contains("Nobody loses"), "{format}");
        assert!(!shown(&failed, format).contains("Nobody loses"), "{format}");
        assert!(shown(&unsure, format).contains("not everything could be read"), "{format}");
        assert!(shown(&both, format).contains("not everything could be read"), "{format}");
    }
}

#[test]
fn text_stays_short_when_a_large_fleet_shares_one_gap() {
    let names = || (0..300).map(|number| format!("c{number:03}"));
    let report = Report {
        clusters: names()
            .map(|name| PLAIN.cluster(&name, Mode::ConfigMap, Verdict::Unknown))
            .collect(),
        gaps: names().map(|name| PLAIN.gap(&name, Source::AwsAuth)).collect(),
        coverage: Coverage { clusters: 300, ..Coverage::default() },
        ..sample::empty()
    };
    insta::assert_snapshot!(shown(&report, Format::Text));
}

#[test]
fn no_format_lets_outside_text_start_a_line_or_hide() {
    for (report, format) in
        hostile_reports().iter().flat_map(|report| formats().map(move |format| (report, format)))
    {
        let shown = shown(report, format);
        assert!(shown.contains("FORGED"));
        assert_eq!(shown.chars().find(|&c| c != '\n' && is_unprintable(c)), None, "{format}");
        // Only text is checked. A fix may have several lines, and Markdown and HTML put those in a
        // code block, where they can safely start a line.
        if format == Format::Text {
            assert!(!shown.contains("\nFORGED") && !shown.contains("\n  FORGED"));
        }
    }
}

#[test]
fn json_keeps_outside_text_exactly() {
    let report = HOSTILE.fleet();
    let read: Value = serde_json::from_str(&shown(&report, Format::Json)).unwrap();
    assert_eq!(read, serde_json::to_value(v1::Report::from(&report)).unwrap());
}

#[test]
fn html_has_no_markup_from_outside() {
    for report in hostile_reports() {
        let page = shown(&report, Format::Html);
        // One element holds the script, and the other its data.
        assert_eq!([page.matches("<script").count(), page.matches("</script").count()], [2, 2]);
        assert_eq!(page.matches("<pre>").count(), page.matches("</pre>").count());
        assert!(!page.contains("\"'>") && !page.contains(" &amp;<"));
    }
}

#[test]
fn html_sets_the_markup_of_rules_and_summaries() {
    let page = shown(&PLAIN.fleet(), Format::Html);
    for expected in [
        "<b>What it finds.</b> A row that <code>mapRoles</code> will lose.</p>",
        "The next <code>terraform apply</code> erases",
    ] {
        assert!(page.contains(expected), "{expected}");
    }
}

#[test]
fn markdown_has_outside_markup_only_in_code() {
    for report in hostile_reports() {
        let page = shown(&report, Format::Markdown);
        let outside_blocks = page.split("\n```").step_by(2).flat_map(str::lines);
        for line in outside_blocks {
            let prose: String = line.split('`').step_by(2).collect();
            let prose = prose.replace("<br>", "");
            assert!(!prose.contains(['@', '<', '[', '&', '\\']), "{line}");
            assert!(!prose.contains("http") && !line.starts_with("FORGED"), "{line}");
        }
    }
}

#[test]
fn sarif_messages_hold_no_link_or_placeholder() {
    let sarif: Value = serde_json::from_str(&shown(&HOSTILE.lint(), Format::Sarif)).unwrap();
    let message = sarif["runs"][0]["results"][0]["message"]["text"].as_str().unwrap();
    assert!(message.contains(r"\[a\](http://b) | {{0}}") && !message.contains("[a]"), "{message}");
}

#[test]
fn sarif_is_a_success_if_anything_was_read_and_has_no_muted_finding() {
    let run = |report: &_| {
        serde_json::from_str::<Value>(&shown(report, Format::Sarif)).unwrap()["runs"][0].take()
    };
    let mut report = PLAIN.fleet();
    assert!(
        report.gaps.iter().any(|gap| gap.essential)
            && report.findings.iter().any(|finding| finding.mute.is_some())
    );
    assert_eq!(run(&report)["results"].as_array().unwrap().len(), report.active().count());
    assert_eq!(run(&report)["invocations"][0]["executionSuccessful"], true);
    report.coverage.regions_read = 0;
    assert_eq!(run(&report)["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn csv_has_one_row_each_and_no_formula() {
    let mut report = HOSTILE.fleet();
    report.findings[0].summary = "=HYPERLINK(1)".to_owned();
    let text = shown(&report, Format::Csv);
    let results = report.clusters.iter().flat_map(|cluster| &cluster.policies).count();
    assert_eq!(text.lines().count(), 1 + report.findings.len() + report.gaps.len() + results);
    let first = csv::Reader::from_reader(text.as_bytes()).records().next().unwrap().unwrap();
    assert!(first.iter().any(|cell| cell == "'=HYPERLINK(1)"));
}

#[test]
fn a_plan_comment_fits_and_says_what_it_left_out() {
    let mut report = PLAIN.plan();
    report.findings = vec![report.findings[0].clone(); 500];
    report.findings[0].summary = "long ".repeat(20_000);
    report.changes = report.changes.map(|changes| vec![changes[1].clone(); 2_000]);
    let gap = |number| Gap { cause: format!("Cause {number}."), ..report.gaps[0].clone() };
    report.gaps = (0..900).map(gap).collect();
    let comment = shown(&report, Format::Markdown);
    assert!(comment.len() < 65_536);
    for (item, total) in [("#### critical", 500), ("| loses", 2_000), ("#### `plan`", 900)] {
        let kept = comment.matches(item).count();
        assert!(kept > 0 && comment.contains(&format!("**{} of {total} left out", total - kept)));
    }
}

#[test]
fn a_closed_pipe_is_reported_as_one() {
    struct Closed;
    impl io::Write for Closed {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::BrokenPipe.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let long = Sample { suffix: &"x".repeat(20_000) }.fleet();
    for (report, format) in
        formats().flat_map(|format| [(sample::empty(), format), (long.clone(), format)])
    {
        let error = render(&report, format, &[], Layout::default(), &mut Closed).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::BrokenPipe, "{format}");
    }
}

#[test]
fn the_underline_follows_cut_lines_and_spelled_out_characters() {
    let lines = vec!["\t運: here, not there".to_owned()];
    let place = Excerpt { column: 104, length: 4, first_column: 100, lines, ..PLAIN.excerpt(None) };
    assert_eq!(
        excerpt::plain(&place),
        ["--> mapRoles:9:104", "  |", r"9 | ...\t運: here, not there", "  |          ^^^^"]
    );
}

fn position() -> impl Strategy<Value = usize> {
    prop_oneof![9 => 0..5_usize, 1 => Just(usize::MAX)]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(1_000)
    })]

    #[test]
    fn any_excerpt_can_be_drawn(
        [line, column, length, first_line, first_column] in [(); 5].map(|()| position()),
        lines in prop::collection::vec("[ a運\t\n\u{1b}\u{301}]{0,200}", 0..4),
    ) {
        let place =
            Excerpt { line, column, length, first_line, first_column, lines, ..PLAIN.excerpt(None) };
        prop_assert!(!excerpt::plain(&place).concat().contains(is_unprintable));
    }
}
