//! Scans an organization daily for a month of ordinary life with a few incidents, and checks what
//! reaches the channel. The seed decides on which day, and in which cluster, each event happens.
//!
//! To read the messages and the first report, run
//! `cargo test --no-default-features --lib month::a_month -- --nocapture`.

mod channel;
mod incidents;
mod ordinary_life;
mod organization;
mod site;

use self::channel::{Channel, Posted};
use self::incidents::Incident;
use self::organization::Organization;
use crate::testing::report;

const DAYS: usize = 31;
const MOST_MESSAGES: usize = 20;

/// Runs a month in `scale` times 54 clusters, and checks that each incident is told on its day.
fn month(seed: u64, scale: usize) -> Channel {
    let mut organization = Organization::new(seed, scale);
    incidents::schedule(&mut organization);
    ordinary_life::schedule(&mut organization);
    let mut channel = Channel::new();
    for _ in 0..DAYS {
        organization.live_a_day();
        channel.scan(&organization);
    }
    for Posted { day, text, .. } in channel.messages.iter().filter(|_| scale == 1) {
        println!("========== day {day}\n{text}");
    }
    for Incident { day, words } in &organization.incidents {
        let tells = |message: &&Posted| {
            message.day == *day && words.iter().all(|word| message.text.contains(word))
        };
        let told = channel.messages.iter().filter(|it| !it.is_summary).filter(tells).count();
        assert_eq!(told, 1, "seed {seed}, day {day}: {words:?}\n{}", channel.titles());
    }
    channel
}

#[test]
fn a_month_brings_few_messages_and_tells_each_incident_on_its_day() {
    for seed in super::seeds(1) {
        let channel = month(seed, 1);
        let first_report = report::text(channel.first_report.as_ref().unwrap());
        println!("{first_report}");
        println!("seed {seed}: {} messages", channel.messages.len());
        assert!(channel.messages.len() <= MOST_MESSAGES, "seed {seed}\n{}", channel.titles());

        assert!(first_report.lines().count() <= 100, "{first_report}");
        let first_cause = first_report.lines().find(|line| line.starts_with(" 1. "));
        assert!(first_cause.is_some_and(|it| it.contains("role/legacy-deploy")), "{first_report}");
    }
}

#[test]
#[ignore = "takes minutes; CI runs it"]
fn ten_times_the_clusters_bring_at_most_twice_the_messages() {
    for seed in super::seeds(1) {
        let [small, large] = [1, 10].map(|scale| month(seed + 100, scale));
        let [few, more] = [&small, &large].map(|channel| channel.messages.len());
        println!("seed {seed}: {few} messages, and {more} for ten times the clusters");
        assert!(more <= 2 * few, "seed {seed}\n{}", large.titles());
    }
}
