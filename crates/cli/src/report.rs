//! `loyalty report`.

use proto::loyalty::{GetReportRequest, Movements, loyalty_service_client::LoyaltyServiceClient};
use serde_json::{Map, Value, json};

use crate::target::{Target, explain};

const HEADINGS: [&str; 8] =
    ["earned", "returned", "spent", "refunded", "adjusted", "imported", "expired", "forfeited"];

#[derive(clap::Args)]
pub struct Arguments {
    /// The first day, such as 2027-01-01 [default: 29 days before the last]
    #[arg(long, value_name = "DAY")]
    from: Option<String>,
    /// The last day [default: today]
    #[arg(long, value_name = "DAY")]
    to: Option<String>,
    #[command(flatten)]
    target: Target,
}

pub async fn run(Arguments { from, to, target }: Arguments) -> anyhow::Result<()> {
    let request =
        GetReportRequest { first_day: from.unwrap_or_default(), last_day: to.unwrap_or_default() };
    let report = LoyaltyServiceClient::new(target.gateway().await?).get_report(request).await;
    let report = report.map_err(explain)?.into_inner();
    let all_time = report.all_time.unwrap_or_default();

    let tiers: Vec<_> =
        report.tiers.iter().map(|it| format!("{} {}", it.members, it.tier)).collect();
    let mut lines = vec![
        format!(
            "outstanding  {} points, worth {} {}",
            report.outstanding_points, report.outstanding_value, report.currency
        ),
        format!("members      {}", tiers.join(", ")),
        format!("days         in {}, without those on which nothing moved\n", report.time_zone),
        line("DAY", HEADINGS.map(str::to_uppercase)),
    ];
    let moved = report.days.iter().filter(|day| figures(day) != [0; HEADINGS.len()]);
    lines.extend(moved.map(|day| line(&day.day, figures(day))));
    lines.push(line("all time", figures(&all_time)));

    let json = json!({
        "outstanding_points": report.outstanding_points,
        "outstanding_value": report.outstanding_value,
        "currency": report.currency,
        "time_zone": report.time_zone,
        "tiers": report.tiers.iter().map(|it| json!({ "tier": it.tier, "members": it.members })).collect::<Value>(),
        "days": report.days.iter().map(describe).collect::<Value>(),
        "all_time": describe(&all_time),
    });
    target.print(json, &lines.join("\n"));
    Ok(())
}

fn figures(it: &Movements) -> [i64; HEADINGS.len()] {
    [
        it.earned,
        it.returned,
        it.spent,
        it.refunded,
        it.adjusted,
        it.imported,
        it.expired,
        it.forfeited,
    ]
}

fn line(label: &str, cells: [impl std::fmt::Display; HEADINGS.len()]) -> String {
    format!("{label:<10}{}", cells.map(|cell| format!(" {cell:>10}")).concat())
}

fn describe(moved: &Movements) -> Value {
    let day = (!moved.day.is_empty()).then(|| ("day".to_owned(), json!(moved.day)));
    let figures = HEADINGS
        .into_iter()
        .zip(figures(moved))
        .map(|(name, points)| (name.to_owned(), json!(points)));
    day.into_iter().chain(figures).collect::<Map<_, _>>().into()
}
