//! Which column gives what.

use std::collections::BTreeMap;

use proto::customer as pb;
use strum::{Display, EnumString, VariantArray, VariantNames};

use crate::{Error, records::Record};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    VariantArray,
    VariantNames,
)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Field {
    Id,
    Name,
    FirstName,
    LastName,
    Email,
    Phone,
    Consent,
    Points,
    HeldPoints,
    LifetimePoints,
    Tier,
    Expiry,
    EnrolledAt,
    GraceEndsAt,
}

/// The headers that the user has named. An empty one means "no column".
pub struct Mapping(BTreeMap<Field, String>);

/// A row, taken as the header.
pub struct Columns {
    pub line: u64,
    headers: Vec<String>,
    places: BTreeMap<Field, usize>,
    /// A header that is there twice, and is needed.
    repeated: Option<String>,
}

impl Field {
    /// As [`fold`] spells them. An earlier one wins.
    fn usual_headers(self) -> &'static str {
        match self {
            Self::Id => {
                "customerid memberid oldid loyaltyid externalid customernumber membernumber \
                 membershipnumber loyaltynumber accountid accountnumber userid clientid id \
                 customerno memberno cardnumber referenceid"
            }
            Self::Name => "fullname name customername membername displayname",
            Self::FirstName => "firstname givenname forename first",
            Self::LastName => "lastname surname familyname last",
            Self::Email => "email emailaddress customeremail memberemail mail",
            Self::Phone => {
                "phone phonenumber mobile mobilenumber mobilephone telephone telephonenumber \
                 customerphone cellphone tel"
            }
            Self::Consent => {
                "marketingconsent acceptsmarketing acceptsemailmarketing marketingoptin emailoptin \
                 emailconsent emailsubscriptionstatus consent optin subscribed newsletter marketing"
            }
            Self::Points => {
                "pointsbalance pointbalance currentpoints availablepoints pointsavailable \
                 loyaltybalance loyaltypoints rewardpoints points currentbalance balance"
            }
            Self::HeldPoints => "heldpoints",
            Self::LifetimePoints => {
                "lifetimepoints lifetimepointsearned totalpointsearned pointsearned earnedpoints \
                 totalearned lifetime"
            }
            Self::Tier => "tier tiername viptier viptiername loyaltytier membershiplevel level",
            Self::Expiry => {
                "pointsexpiry pointsexpirydate pointsexpirationdate pointsexpiration pointsexpire \
                 pointsexpireat pointsexpireon expiry expirydate expirationdate expiration expiresat \
                 expireson expires"
            }
            Self::EnrolledAt => {
                "enrolledat membersince joindate datejoined joined enrollmentdate enrolmentdate"
            }
            Self::GraceEndsAt => "graceendsat",
        }
    }
}

impl Mapping {
    pub fn parse(pairs: &[String]) -> Result<Self, Error> {
        let parse = |pair: &String| {
            let parts = pair
                .split_once('=')
                .and_then(|(field, header)| Some((field.trim().parse().ok()?, header)));
            parts.map(|(field, header)| (field, header.trim().to_owned())).ok_or_else(|| {
                let fields = <Field as VariantNames>::VARIANTS.join(", ");
                Error::Unreadable(format!(
                    "the column {pair:?} is not FIELD=HEADER, with one of: {fields}"
                ))
            })
        };
        pairs.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl Columns {
    pub fn of(record: &Record, mapping: &Mapping) -> Self {
        let headers: Vec<_> = record.cells().map(str::to_owned).collect();
        let folded: Vec<_> = headers.iter().map(|header| fold(header)).collect();
        let named: Vec<_> = mapping.0.values().map(|header| fold(header)).collect();
        let (mut places, mut repeated) = (BTreeMap::new(), None);
        for field in <Field as VariantArray>::VARIANTS {
            let wanted: Vec<String> = match mapping.0.get(field) {
                Some(header) => vec![fold(header)],
                None => field
                    .usual_headers()
                    .split(' ')
                    .map(str::to_owned)
                    .filter(|it| !named.contains(it))
                    .collect(),
            };
            let place_of =
                |name: &String| folded.iter().position(|header| header == name && !name.is_empty());
            if let Some(place) = wanted.iter().find_map(place_of) {
                places.insert(*field, place);
                if folded[place + 1..].contains(&folded[place]) {
                    repeated = Some(headers[place].clone());
                }
            }
        }
        Self { line: record.line, headers, places, repeated }
    }

    /// How much it looks like a header.
    pub fn likeness(&self) -> (usize, usize) {
        (self.places.len(), if self.places.is_empty() { self.width() } else { 0 })
    }

    pub fn check(&self, mapping: &Mapping) -> Result<(), Error> {
        let lacks = |field: &Field| !self.places.contains_key(field);
        let absent = mapping.0.iter().find(|(field, header)| lacks(field) && !header.is_empty());
        let problem = match (absent, &self.repeated) {
            (Some((_, header)), _) => format!("no column is called {header:?}"),
            (_, Some(header)) => format!("two columns are called {header:?}: rename one"),
            _ if lacks(&Field::Points) => {
                "no column has the balance: name it, as in --column points=HEADER".into()
            }
            _ if [Field::Id, Field::Email, Field::Phone].iter().all(lacks) => {
                "no column tells who a member is: name one, as in --column email=HEADER".into()
            }
            _ => return Ok(()),
        };
        let headers: String = self.headers.join(", ").chars().take(300).collect();
        Err(Error::Unreadable(format!(
            "{problem}. The header is taken to be line {}: {headers}",
            self.line
        )))
    }

    pub fn width(&self) -> usize {
        self.headers.len()
    }

    /// `None` if the file has no such column, or the row ends before it.
    pub fn cell<'a>(&self, record: &'a Record, field: Field) -> Option<&'a str> {
        record.cell(*self.places.get(&field)?)
    }

    pub fn header(&self, field: Field) -> &str {
        self.places.get(&field).map_or("", |place| &self.headers[*place])
    }

    /// As when several exports have been joined.
    pub fn is_repeated_by(&self, record: &Record) -> bool {
        record.cells().eq(self.headers.iter().map(String::as_str))
    }

    pub fn describe(&self) -> Vec<pb::FileColumn> {
        let named = self.headers.iter().enumerate().filter(|(_, header)| !header.is_empty());
        let column = |(place, header): (usize, &String)| {
            let field = self
                .places
                .iter()
                .find(|(_, at)| **at == place)
                .map(|(field, _)| field.to_string());
            pb::FileColumn { header: header.clone(), field: field.unwrap_or_default() }
        };
        named.map(column).collect()
    }
}

/// Letters and digits, in lower case.
pub fn fold(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
