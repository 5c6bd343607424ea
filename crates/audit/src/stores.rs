//! The workflow against the view.

use proto::loyalty::{InspectMemberResponse, MemberCopy};

use crate::{Finding, Kind};

pub fn compare(id: &str, seen: &InspectMemberResponse) -> Vec<Finding> {
    let mut findings = Vec::from_iter(difference(id, seen));
    if !seen.frozen.is_empty() {
        findings.push(Finding::certain(id, Kind::Frozen, format!("is frozen: {}", seen.frozen)));
    } else if seen.unfinished_repair {
        let detail = "a repair has yet to finish".to_owned();
        findings.push(Finding::certain(id, Kind::Frozen, detail));
    }
    findings
}

fn difference(id: &str, seen: &InspectMemberResponse) -> Option<Finding> {
    let certain = |kind, detail| Some(Finding::certain(id, kind, detail));
    let view = seen.view.clone().unwrap_or_default();
    let workflow = match &seen.workflow {
        Some(workflow) if seen.workflow_running => workflow,
        // Its enrolment has yet to be applied.
        None if seen.earlier_record == 0 => return None,
        None => return certain(Kind::NoWorkflow, "Temporal has no workflow for it".to_owned()),
        Some(_) => return certain(Kind::NoWorkflow, "its workflow is not running".to_owned()),
    };
    let (ours, theirs) = (view.last_record, workflow.last_record);
    let redis_behind = || format!("the workflow has written record {theirs}, which Redis lacks");

    if theirs < seen.earlier_record {
        certain(
            Kind::TemporalBehind,
            format!("the workflow is at record {theirs}, but had written {ours}"),
        )
    } else if seen.workflow_stored_record > ours || workflow.last_command > view.last_command {
        certain(Kind::RedisBehind, redis_behind())
    } else if theirs > ours {
        Some(Finding::suspected(id, Kind::RedisBehind, redis_behind()))
    } else if theirs == ours && workflow.token != view.token {
        certain(
            Kind::TemporalBehind,
            format!("the workflow and Redis have different records {ours}"),
        )
    } else if theirs == ours && ours > 0 && workflow.digest != view.digest {
        certain(
            Kind::View,
            format!(
                "the view ({}) differs from the workflow ({})",
                describe(&view),
                describe(workflow)
            ),
        )
    } else {
        None
    }
}

fn describe(copy: &MemberCopy) -> String {
    copy.balance.as_ref().map_or("unreadable".to_owned(), |it| {
        format!("{} points, {} held, {} lifetime", it.points, it.held_points, it.lifetime_points)
    })
}
