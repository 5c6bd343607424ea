//! How a workflow and Redis stay in step. Redis numbers the commands, and the workflow numbers the
//! records. A store that went back in time would hand the same numbers out again, so each number
//! comes with a token that it would not repeat.

use std::{collections::VecDeque, fmt, num::ParseIntError};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Balance, Command, Event, RequestKey, is_default};

/// Written in hexadecimal, since neither Lua nor JavaScript can hold it as a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Token(pub u64);

/// A place in a sequence of commands or of records. The default is before the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub number: u64,
    pub token: Token,
}

/// A command in its member's inbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Numbered {
    pub position: Position,
    /// The token of the command before.
    pub previous: Token,
    pub command: Command,
}

/// An event, with all that storing it needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub position: Position,
    pub at: Timestamp,
    /// The request whose outcome this is, if any.
    pub request: Option<RequestKey>,
    pub event: Event,
    /// Just after the event.
    pub balance: Balance,
    /// The tier before, if the event changed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previous_tier: Option<String>,
    /// The version of the rules that priced it or, if nothing was priced, that was in force.
    pub rules: u32,
    /// Whether an import led to it, in which case the member is not told.
    #[serde(default, skip_serializing_if = "is_default")]
    pub imported: bool,
    /// Whether the customer had been deleted. Its id may have a new owner by the time an email goes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub erased: bool,
    /// That of the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<String>,
}

/// Redis and the workflow have different pasts, so one of them has lost writes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Divergence {
    #[error("Redis holds record {0}, which the workflow did not write")]
    UnknownRecord(u64),
    #[error("command {0} does not follow the last one that the workflow applied")]
    BrokenChain(u64),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Journal {
    /// The last command applied.
    pub applied: Position,
    /// The last record known to be stored.
    pub stored: Position,
    /// The records after that one.
    pub unstored: VecDeque<Record>,
}

impl Journal {
    pub fn last_record(&self) -> Position {
        self.unstored.back().map_or(self.stored, |record| record.position)
    }

    /// Lets go of the records up to `stored`. An earlier position than is known comes from a slow
    /// replica, or from a Redis that will notice its own gap when it is offered the next record.
    pub fn acknowledge(&mut self, stored: Position) -> Result<(), Divergence> {
        if stored.number < self.stored.number || stored == self.stored {
            return Ok(());
        }
        let last = self.unstored.iter().position(|record| record.position == stored);
        self.unstored.drain(..=last.ok_or(Divergence::UnknownRecord(stored.number))?);
        self.stored = stored;
        Ok(())
    }

    /// Whether the command is new, in which case it now counts as applied.
    pub fn admit(&mut self, command: &Numbered) -> Result<bool, Divergence> {
        let number = command.position.number;
        if number <= self.applied.number {
            return Ok(false);
        }
        if (Position { number: number - 1, token: command.previous }) != self.applied {
            return Err(Divergence::BrokenChain(number));
        }
        self.applied = command.position;
        Ok(true)
    }

    /// The position of a record written at `now`. Its token depends on every record and command
    /// before it and on the time, but not on any encoding, which a new release might change.
    pub fn next_position(&self, now: Timestamp) -> Position {
        const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
        let last = self.last_record();
        let mixed =
            last.token.0.rotate_left(23) ^ self.applied.token.0 ^ now.as_nanosecond() as u64;
        Position { number: last.number + 1, token: Token(mixed.wrapping_mul(ODD)) }
    }
}

impl fmt::Display for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:x}", self.0)
    }
}

impl From<Token> for String {
    fn from(token: Token) -> Self {
        token.to_string()
    }
}

impl TryFrom<String> for Token {
    type Error = ParseIntError;

    fn try_from(hex: String) -> Result<Self, ParseIntError> {
        u64::from_str_radix(&hex, 16).map(Self)
    }
}
