use crate::Flow;

/// A named change to a workflow's code, which runs that began before it must not take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub(crate) name: &'static str,
    pub(crate) is_retired: bool,
}

impl Change {
    pub const fn new(name: &'static str) -> Self {
        Self { name, is_retired: false }
    }

    /// For when no run from before the change is left, and the old code has been deleted. Go on
    /// declaring it until no run from before its retirement is left either.
    pub const fn retired(name: &'static str) -> Self {
        Self { name, is_retired: true }
    }
}

/// Which changes a run takes. That is settled when it starts, so it never mixes old and new code.
#[derive(Debug)]
pub struct ChangeSet(Vec<(Change, bool)>);

impl ChangeSet {
    /// Call this first thing in the workflow, and add new changes at the end.
    pub fn declare(flow: &impl Flow, changes: &[Change]) -> Self {
        Self(changes.iter().map(|change| (*change, flow.takes(*change))).collect())
    }

    /// # Panics
    ///
    /// If the change was not declared, which would otherwise leave it off for every run.
    pub fn has(&self, change: Change) -> bool {
        let declared = self.0.iter().find(|(declared, _)| *declared == change);
        declared.unwrap_or_else(|| panic!("the change {} was not declared", change.name)).1
    }
}
