//! The product as a shop calls it, with a tally of what each member must have.

use std::{
    fmt::Write,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::ensure;
use proto::loyalty::{
    self as pb, loyalty_service_client::LoyaltyServiceClient, spend_points_request::Price,
};
use tokio::time::{Instant, sleep};
use tonic::transport::Channel;

use crate::mesh::Mesh;

pub const OPENING_POINTS: i64 = 1_000_000;
const EARNED: i64 = 10;
const SPENT: i64 = 5;
/// For the total of points to move at all, while it is not yet what it must be.
const PATIENCE: Duration = Duration::from_secs(30);

/// What the product and the baseline both do.
pub trait Counter: Clone + Send + Sync + 'static {
    fn earn(self, member: usize) -> impl Future<Output = anyhow::Result<()>> + Send;
    fn spend(self, member: usize) -> impl Future<Output = anyhow::Result<()>> + Send;
    fn read(self, member: usize) -> impl Future<Output = anyhow::Result<()>> + Send;
}

#[derive(Clone)]
pub struct Shop {
    loyalty: LoyaltyServiceClient<Channel>,
    /// By what has been acknowledged.
    balances: Arc<[AtomicI64]>,
}

impl Shop {
    pub fn new(mesh: &Mesh, most_members: usize) -> Self {
        let balances = (0..most_members).map(|_| AtomicI64::new(0)).collect();
        Self { loyalty: LoyaltyServiceClient::new(mesh.gateway.clone()), balances }
    }

    /// By `loyalty import`. Returns the seconds until they were accepted, and until they were applied.
    pub async fn import(&self, mesh: &Mesh, members: Range<usize>) -> anyhow::Result<[f64; 2]> {
        let mut file = "id,name,email,phone,points\n".to_owned();
        for member in members {
            let id = id(member);
            writeln!(
                file,
                "{id},Pat Lee{member},{id}@example.com,+1555{member:07},{OPENING_POINTS}"
            )?;
            self.balances[member].store(OPENING_POINTS, Relaxed);
        }
        std::fs::write(mesh.directory.path().join("members.csv"), file)?;
        let accepted = mesh.command(&["import", "members.csv"]).await?;
        Ok([accepted, accepted + self.until_applied().await?])
    }

    pub async fn record(mut self, members: Vec<usize>) -> anyhow::Result<()> {
        let purchases = members.iter().copied().map(purchase).collect();
        let reply = self.loyalty.record_purchases(pb::RecordPurchasesRequest { purchases }).await?;
        for (member, result) in members.into_iter().zip(reply.into_inner().results) {
            ensure!(result.state() == pb::PurchaseState::Queued, "{result:?}");
            self.balances[member].fetch_add(EARNED, Relaxed);
        }
        Ok(())
    }

    /// Waits until the report has every point that was acknowledged, and returns the seconds.
    pub async fn until_applied(&self) -> anyhow::Result<f64> {
        let (began, mut last) = (Instant::now(), (0, Instant::now()));
        loop {
            let (wanted, points) = (self.total(), self.outstanding().await?);
            if points >= wanted {
                return Ok(began.elapsed().as_secs_f64());
            }
            if points != last.0 {
                last = (points, Instant::now());
            }
            ensure!(
                last.1.elapsed() < PATIENCE,
                "{points} points are outstanding, and not {wanted}"
            );
            sleep(Duration::from_millis(100)).await;
        }
    }

    pub async fn unapplied_purchases(&self) -> anyhow::Result<f64> {
        Ok((self.total() - self.outstanding().await?) as f64 / EARNED as f64)
    }

    /// Every balance must be what its callers were told, and `loyalty audit` must find nothing.
    pub async fn audit(&self, mesh: &Mesh) -> anyhow::Result<()> {
        for (member, expected) in self.balances.iter().enumerate() {
            let (points, expected) = (self.balance(member).await?, expected.load(Relaxed));
            ensure!(points == expected, "{} has {points} points, and not {expected}", id(member));
        }
        mesh.command(&["audit"]).await.map(drop)
    }

    /// For after calls that it did not make itself.
    pub async fn recount(&self) -> anyhow::Result<()> {
        self.balances[0].fetch_add(self.outstanding().await? - self.total(), Relaxed);
        Ok(())
    }

    fn total(&self) -> i64 {
        self.balances.iter().map(|points| points.load(Relaxed)).sum()
    }

    async fn outstanding(&self) -> anyhow::Result<i64> {
        let report = self.loyalty.clone().get_report(pb::GetReportRequest::default()).await?;
        Ok(report.into_inner().outstanding_points)
    }

    async fn balance(&self, member: usize) -> anyhow::Result<i64> {
        let request = pb::GetBalanceRequest { customer_id: id(member) };
        let reply = self.loyalty.clone().get_balance(request).await?.into_inner();
        Ok(reply.balance.unwrap_or_default().points)
    }
}

impl Counter for Shop {
    async fn earn(mut self, member: usize) -> anyhow::Result<()> {
        self.loyalty.earn_points(purchase(member)).await?;
        self.balances[member].fetch_add(EARNED, Relaxed);
        Ok(())
    }

    async fn spend(mut self, member: usize) -> anyhow::Result<()> {
        let request = pb::SpendPointsRequest {
            customer_id: id(member),
            redemption_id: new_id(),
            price: Some(Price::Points(SPENT)),
            reason: String::new(),
        };
        let spend = self.loyalty.spend_points(request).await?.into_inner().redemption;
        let state = spend.unwrap_or_default().state();
        ensure!(state == pb::RedemptionState::Completed, "a spend is {state:?}");
        self.balances[member].fetch_sub(SPENT, Relaxed);
        Ok(())
    }

    async fn read(self, member: usize) -> anyhow::Result<()> {
        self.balance(member).await.map(drop)
    }
}

pub fn id(member: usize) -> String {
    format!("member-{member}")
}

pub fn new_id() -> String {
    format!("{:016x}", rand::random::<u64>())
}

fn purchase(member: usize) -> pb::EarnPointsRequest {
    let (customer_id, amount) = (id(member), format!("{EARNED}.99"));
    pb::EarnPointsRequest { customer_id, purchase_id: new_id(), amount, occurred_at: None }
}
