//! Changes by hand.

use jiff::Timestamp;

use super::{Member, Standing};
use crate::{Command, Context, Event, Facts, Points, Refusal};

impl Member {
    /// Applies `command` unless its points take its grantor's daily total above the approval
    /// threshold. In that case an adjustment waits for approval, and any other command is refused.
    pub(super) fn decide_within_threshold(
        &mut self,
        command: &Command,
        context: &Context,
        facts: Option<Facts>,
    ) -> (Event, Points) {
        let Some(grantor) = &command.grantor else { return self.decide(command, context, facts) };
        let previous_state = self.clone();
        let outcome = self.decide(command, context, facts);
        let points = match &outcome.0 {
            Event::Earned(earning) => earning.points,
            Event::Adjusted { points } => *points,
            // The opening balance of a new member is a migration and not a grant.
            Event::Imported { points } if previous_state.standing != Standing::NotEnrolled => {
                Points::ZERO.max(*points)
            }
            _ => return outcome,
        };
        let threshold = context.terms.approval_threshold;
        let Err(remaining) = self.daily_grants.add_points(grantor, points, threshold, command.at)
        else {
            return outcome;
        };
        *self = previous_state;
        let event = match outcome.0 {
            Event::Adjusted { .. } => Event::ApprovalRequested { membership: self.membership },
            _ => Event::Refused(Refusal::ApprovalRequired { points, remaining }),
        };
        (event, Points::ZERO)
    }

    /// Points that are given expire as earned ones would, but count towards no tier.
    pub(super) fn adjust(
        &mut self,
        points: Points,
        expires_at: Option<Timestamp>,
    ) -> Result<Event, Refusal> {
        if points < Points::ZERO {
            self.check_funds(-points)?;
            self.purse.take(-points);
        } else {
            self.check_room(points)?;
            self.purse.credit(points, expires_at);
        }
        Ok(Event::Adjusted { points })
    }
}
