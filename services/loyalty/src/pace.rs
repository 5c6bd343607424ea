//! How fast the members go whom nobody is waiting for. They make way for callers.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep_until},
};

use crate::storage::Queue;

/// Few, so that members with a waiting caller, whose limit is far higher, find Temporal's queues short.
pub const MEMBERS_AT_ONCE: usize = 8;
/// For this long after other work, the idle queue yields.
const BUSY_FOR: Duration = Duration::from_secs(1);
/// For this long after a call, so does the live queue.
const CALLED_FOR: Duration = Duration::from_millis(100);
/// A member with this many commands yields to nobody, or its inbox could fill.
const LONG_INBOX: usize = 1_000;
const TREND_INTERVAL: Duration = Duration::from_secs(15);

pub struct Pace {
    slots: [Arc<Semaphore>; Queue::ALL.len()],
    last_live_work: Mutex<Instant>,
    last_call: Mutex<Instant>,
    rests_until: Mutex<Instant>,
}

/// Leave to do one round for one member.
pub struct Turn {
    pub ration: Ration,
    _slots: OwnedSemaphorePermit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ration {
    pub max_batch: usize,
    /// Before the next turn, for each command of this one.
    rest: Duration,
}

/// Whether the backlog is getting shorter, since a queue was last empty.
pub struct Trend {
    noted_at: Instant,
    shortest: u64,
    is_behind: bool,
}

impl Ration {
    pub const FULL: Self = Self { max_batch: 256, rest: Duration::ZERO };
    /// Redis has one thread, so a read waits for as long as it takes to store a batch. Smaller ones
    /// would have Temporal take the processor more often.
    const YIELDING: Self = Self { max_batch: 48, rest: Duration::from_micros(1_250) };

    pub fn for_inbox_of(self, commands: usize) -> Self {
        if commands < LONG_INBOX { self } else { Self::FULL }
    }
}

impl Pace {
    pub fn new() -> Self {
        Self {
            slots: Queue::ALL.map(|_| Semaphore::new(MEMBERS_AT_ONCE).into()),
            last_live_work: Instant::now().into(),
            last_call: Instant::now().into(),
            rests_until: Instant::now().into(),
        }
    }

    pub fn note_call(&self) {
        *self.last_call.lock() = Instant::now();
    }

    pub fn note_round(&self, ration: Ration, commands: usize) {
        let mut rests_until = self.rests_until.lock();
        *rests_until = (Instant::now() + ration.rest * commands as u32).max(*rests_until);
    }

    /// A queue that yields goes one member at a time, and rests between them.
    pub async fn turn(&self, queue: Queue, trend: &Trend) -> Turn {
        let (slots, ration) = match self.yields(queue, trend) {
            true => (MEMBERS_AT_ONCE as u32, Ration::YIELDING),
            false => (1, Ration::FULL),
        };
        let taken = self.slots[queue as usize].clone().acquire_many_owned(slots).await;
        let rests_until = *self.rests_until.lock();
        if Instant::now() < rests_until {
            sleep_until(rests_until).await;
        }
        Turn { ration, _slots: taken.expect("the slots are never closed") }
    }

    fn yields(&self, queue: Queue, trend: &Trend) -> bool {
        let last_call = *self.last_call.lock();
        match queue {
            Queue::Live => {
                *self.last_live_work.lock() = Instant::now();
                // Or steady calls could keep it behind for ever.
                last_call.elapsed() < CALLED_FOR && !trend.is_behind
            }
            Queue::Idle => last_call.max(*self.last_live_work.lock()).elapsed() < BUSY_FOR,
        }
    }
}

impl Trend {
    pub fn new() -> Self {
        Self { noted_at: Instant::now(), shortest: u64::MAX, is_behind: false }
    }

    pub fn is_due(&self) -> bool {
        self.noted_at.elapsed() >= TREND_INTERVAL
    }

    /// Against the shortest and not the last, or it could gain more while it yields than it loses after.
    pub fn note(&mut self, backlog: u64) {
        self.is_behind = backlog >= self.shortest;
        (self.noted_at, self.shortest) = (Instant::now(), self.shortest.min(backlog));
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::time::sleep;

    use super::*;

    /// The rations of the turns that can be had at once.
    fn turns(pace: &Pace, queue: Queue, trend: &Trend) -> Vec<Ration> {
        let turns: Vec<_> = std::iter::from_fn(|| pace.turn(queue, trend).now_or_never()).collect();
        turns.iter().map(|turn| turn.ration).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn queued_purchases_yield_to_calls_and_imports_to_both() {
        let (pace, trend) = (Pace::new(), Trend::new());
        pace.note_call();
        assert_eq!(turns(&pace, Queue::Live, &trend), [Ration::YIELDING]);
        assert_eq!(turns(&pace, Queue::Idle, &trend), [Ration::YIELDING]);

        sleep(BUSY_FOR).await;
        assert_eq!(turns(&pace, Queue::Idle, &trend), [Ration::FULL; MEMBERS_AT_ONCE]);
        assert_eq!(turns(&pace, Queue::Live, &trend), [Ration::FULL; MEMBERS_AT_ONCE]);
        assert_eq!(turns(&pace, Queue::Idle, &trend), [Ration::YIELDING]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_rest_is_as_long_as_the_batch_was_large_unless_the_inbox_is_long() {
        let (pace, began) = (Pace::new(), Instant::now());
        for waiting in [LONG_INBOX - 1, LONG_INBOX] {
            pace.note_round(Ration::YIELDING.for_inbox_of(waiting), 40);
            pace.turn(Queue::Live, &Trend::new()).await;
            assert_eq!(began.elapsed().as_millis(), 50);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_backlog_that_grows_stops_yielding_until_it_has_caught_up() {
        let (pace, mut trend) = (Pace::new(), Trend::new());
        let yielded = [900, 500, 700, 600, 400].map(|backlog| {
            trend.note(backlog);
            turns(&pace, Queue::Live, &trend) == [Ration::YIELDING]
        });
        assert_eq!(yielded, [true, true, false, false, true]);
    }
}
