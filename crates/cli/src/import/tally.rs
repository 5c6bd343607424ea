//! What became of a file's rows.

use std::fmt;

use proto::{
    customer::FileRow,
    loyalty::{ImportResult, ImportState},
};
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Tally {
    pub queued: Total,
    pub present: Total,
    pub errors: Vec<RowError>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub struct Total {
    members: u64,
    points: i64,
}

#[derive(Serialize)]
pub struct RowError {
    line: i64,
    error: String,
}

impl Tally {
    /// Returns the row's error, if it has one.
    pub fn count(&mut self, row: FileRow, result: Option<ImportResult>) -> Option<&RowError> {
        let result = result.unwrap_or_default();
        let in_file = row.member.and_then(|member| member.opening).unwrap_or_default().points;
        match result.state() {
            ImportState::Queued => self.queued = self.queued.plus(1, in_file),
            ImportState::Present => self.present = self.present.plus(1, result.points),
            _ => {
                let error = result.refusal.map_or(row.error, |refusal| refusal.message);
                self.errors.push(RowError { line: row.line, error });
                return self.errors.last();
            }
        }
        None
    }

    pub fn accepted(&self) -> Total {
        self.queued.plus(self.present.members, self.present.points)
    }

    pub fn summary(&self, is_dry_run: bool) -> [String; 3] {
        [
            format!("{:<13}{}", if is_dry_run { "would import" } else { "accepted" }, self.queued),
            format!("here already {}", self.present),
            format!("errors       {}", self.errors.len()),
        ]
    }

    /// For the tally of what is stored, given that of what was sent.
    pub fn reconciliation(&self, sent: &Self) -> String {
        if self.present == sent.accepted() {
            return format!("reconciled   {} are stored, as accepted from the file", self.present);
        }
        let errors: String =
            self.errors_beyond(sent).iter().map(|error| format!("\n{error}")).collect();
        format!(
            "MISMATCH     {} are stored, but {} were accepted{errors}",
            self.present,
            sent.accepted()
        )
    }

    /// Those of the rows that `earlier` had no error for.
    pub fn errors_beyond(&self, earlier: &Self) -> Vec<&RowError> {
        let is_new = |error: &&RowError| {
            earlier.errors.binary_search_by_key(&error.line, |it| it.line).is_err()
        };
        self.errors.iter().filter(is_new).collect()
    }
}

impl Total {
    fn plus(self, members: u64, points: i64) -> Self {
        Self { members: self.members + members, points: self.points.saturating_add(points) }
    }
}

impl fmt::Display for Total {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.members == 1 { "" } else { "s" };
        write!(formatter, "{} member{plural} with {} points", self.members, self.points)
    }
}

impl fmt::Display for RowError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}: {}", self.line, self.error)
    }
}
