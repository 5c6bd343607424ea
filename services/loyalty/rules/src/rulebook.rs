//! Which version of the rules applies to what.

use std::sync::Arc;

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::{Command, Context, Facts, Programme, Revision, is_default};

/// Every version of the rules, oldest first.
#[derive(Clone, Debug)]
pub struct Rulebook(Vec<Arc<Programme>>);

/// All that the time of a purchase decides.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Price {
    pub version: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub promotion: Option<Boost>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires_at: Option<Timestamp>,
}

/// A promotion, as it applied to one purchase.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Boost {
    pub name: String,
    pub multiplier: Decimal,
}

impl Default for Rulebook {
    fn default() -> Self {
        Self(vec![Arc::default()])
    }
}

impl Rulebook {
    /// Its version must be the next.
    pub fn add(&mut self, programme: Programme) {
        self.0.push(programme.into());
    }

    pub fn current(&self) -> &Programme {
        &self.0[self.0.len() - 1]
    }

    pub fn version(&self, version: u32) -> Option<&Programme> {
        self.0.get((version as usize).checked_sub(1)?).map(Arc::as_ref)
    }

    /// The newest version that was in force at `time`.
    pub fn at(&self, time: Timestamp) -> &Programme {
        self.0.iter().rfind(|programme| programme.effective_from <= time).unwrap_or(&self.0[0])
    }

    /// A promotion has dates of its own. So it covers a purchase on them even if it was entered
    /// afterwards, and one from before it was withdrawn.
    pub fn price(&self, time: Timestamp) -> Price {
        let programme = self.at(time);
        let offers = programme.promotions_at(time).chain(self.current().promotions_at(time));
        let promotion = offers
            .max_by_key(|offer| offer.multiplier)
            .map(|offer| Boost { name: offer.name.clone(), multiplier: offer.multiplier });
        Price { version: programme.version, promotion, expires_at: programme.expiry_of(time) }
    }

    /// `None` if the command names a version that is not here.
    pub fn context(&self, command: &Command, facts: Option<Facts>) -> Option<Context> {
        let programme = self.version(command.rules)?;
        let terms = programme.terms.clone();
        let pricing = &self.version(command.priced_by())?.terms;
        Some(Context {
            pricing: (*pricing != terms).then(|| pricing.clone()),
            terms,
            facts,
            max_points_per_purchase: Some(programme.max_points_per_purchase),
            revision: Revision::Format3,
        })
    }
}
