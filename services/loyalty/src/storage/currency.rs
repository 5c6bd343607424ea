//! The currency of a stored amount, which is that of the rules version that priced its purchase.

use futures::future::try_join_all;
use loyalty_rules::{CustomerId, Kind};
use redis::Cmd;
use store::Error;

use super::{Request, Storage, keys};

impl Storage {
    /// Sets [`Request::currency`] of each purchase and return in `requests`.
    pub(super) async fn load_currencies(
        &self,
        id: &CustomerId,
        requests: Vec<&mut Request>,
    ) -> Result<(), Error> {
        let versions = requests.iter().map(|request| self.find_pricing_version(id, request));
        let versions = try_join_all(versions).await?;
        let Some(&newest_version) = versions.iter().flatten().max() else { return Ok(()) };
        let mut rules = self.rules().await?;
        if rules.current().version < newest_version {
            rules = self.read_rules().await?;
        }
        for (request, version) in requests.into_iter().zip(versions) {
            if let Some(programme) = version.and_then(|version| rules.version(version)) {
                request.currency.clone_from(&programme.terms.currency.code);
            }
        }
        Ok(())
    }

    async fn find_pricing_version(
        &self,
        id: &CustomerId,
        request: &Request,
    ) -> Result<Option<u32>, Error> {
        let command = &request.submission.command;
        match (command.action.kind(), command.undoes()) {
            (Kind::Earn, _) => Ok(Some(command.priced_by())),
            (Kind::Return, Some(purchase_key)) => {
                let read = Cmd::hget(keys::requests(id), purchase_key.to_string());
                let row: Option<String> = self.redis.query(&read).await?;
                let purchase = row.as_deref().map(Request::decode).transpose()?;
                Ok(purchase.map(|purchase| purchase.submission.command.priced_by()))
            }
            _ => Ok(None),
        }
    }
}
