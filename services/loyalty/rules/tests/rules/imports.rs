use loyalty_rules::*;

use crate::{Bench, days};

fn import(points: i64, adds: bool) -> Action {
    let opening = Opening {
        fingerprint: points.to_string(),
        points: Points(points),
        lifetime_points: Points(700),
        ..Default::default()
    };
    Action::Import { opening, adds }
}

#[test]
fn an_import_can_be_repeated_for_ever_and_corrected_until_the_member_is_in_use() {
    let mut bench = Bench::default();
    for (points, outcome) in [
        (100, Event::Imported { points: Points(100) }),
        (100, Event::Unchanged),
        (80, Event::Imported { points: Points(-20) }),
    ] {
        assert_eq!(bench.send("row", import(points, false)), outcome);
    }
    assert_eq!(
        (bench.points(), bench.balance().tier.as_str(), bench.notices()),
        (80, "Gold", vec![])
    );

    bench.buy("order", "5");
    assert_eq!(bench.send("row", import(85, true)), Event::Refused(Refusal::ImportedAndInUse));
    bench.send("erasure", Action::Erase);
    assert_eq!(bench.send("row", import(80, true)), Event::Refused(Refusal::Erased));
    bench.send("again", Action::Enroll);
    assert_eq!((bench.send("row", import(80, true)), bench.points()), (Event::Unchanged, 0));
}

#[test]
fn a_member_who_has_earned_here_gets_an_opening_balance_only_when_that_is_asked_for() {
    let mut bench = Bench::with_points(20);
    assert_eq!(bench.send("row", import(100, false)), Event::Refused(Refusal::InUse));
    bench.send("row", import(100, true));
    bench.send("row", import(100, true));
    assert_eq!((bench.points(), bench.balance().lifetime_points), (120, Points(720)));
}

#[test]
fn nothing_that_an_import_leads_to_is_mailed() {
    for grace_ends_at in [None, Some(Default::default())] {
        let mut bench = Bench::default();
        bench.now += days(10);
        let lots =
            Lots::from([(bench.now - days(1), Points(10)), (bench.now + days(1), Points(10))]);
        let opening = Opening { points: Points(50), lots, grace_ends_at, ..Default::default() };
        bench.send("row", Action::Import { opening, adds: false });
        bench.wait_until(bench.now + days(2));
        assert_eq!(
            (bench.points(), bench.notices()),
            (if grace_ends_at.is_some() { 0 } else { 30 }, vec![])
        );
    }
}

#[test]
fn a_corrected_row_can_take_back_that_a_member_has_left() {
    let mut bench = Bench::default();
    let opening = Opening { grace_ends_at: Some(bench.now + days(5)), ..Default::default() };
    bench.send("row", Action::Import { opening, adds: false });
    assert!(matches!(bench.account.member().standing(), Standing::Leaving(_)));
    bench.send("row", import(100, false));
    assert_eq!(*bench.account.member().standing(), Standing::Active);
}
