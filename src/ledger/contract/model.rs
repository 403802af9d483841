//! Seeded runs of reserve, settle, release, crash and clock changes against a model that keeps a
//! plain list of calls, and no counters.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::policy::Unit;

const PROCESSES: usize = 3;
/// Each budget's window in minutes, whether it counts calls, and its limit in cents or calls.
const BUDGETS: [(Window, i64, bool, i64); 3] = [
    (Window::Hour, 60, false, 12),
    (Window::Day, 1440, true, 9),
    (Window::Total, i64::MAX, false, 60),
];

#[derive(Debug, Clone)]
enum Step {
    Reserve { process: usize, cents: i64 },
    Settle { pick: usize, cents: i64 },
    Release { pick: usize },
    Drop { pick: usize },
    LateReply { pick: usize, cents: i64 },
    Crash { process: usize },
    MoveClock { minutes: i64 },
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => (0..PROCESSES, 1..6_i64).prop_map(|(process, cents)| Step::Reserve { process, cents }),
        3 => (0..99_usize, 0..8_i64).prop_map(|(pick, cents)| Step::Settle { pick, cents }),
        2 => (0..99_usize).prop_map(|pick| Step::Release { pick }),
        1 => (0..99_usize).prop_map(|pick| Step::Drop { pick }),
        2 => (0..99_usize, 0..8_i64).prop_map(|(pick, cents)| Step::LateReply { pick, cents }),
        1 => (0..PROCESSES).prop_map(|process| Step::Crash { process }),
        2 => prop_oneof![-90..120_i64, -2000..3000_i64].prop_map(|minutes| Step::MoveClock { minutes }),
    ]
}

#[derive(PartialEq)]
enum State {
    Held,
    Unknown,
    Answered,
    NeverSent,
}

struct ModelCall {
    id: String,
    minute: i64,
    cents: i64,
    state: State,
}

#[derive(Default)]
struct Model {
    calls: Vec<ModelCall>,
    clock: i64,
}

impl Model {
    /// Time never runs back past a reservation.
    fn minute(&self) -> i64 {
        self.calls.iter().map(|call| call.minute).fold(self.clock, i64::max)
    }

    /// Spent and reserved.
    fn used(&self, window: i64, counts_calls: bool) -> (i64, i64) {
        let now = self.minute() / window;
        let current = self.calls.iter().filter(|call| call.minute / window == now);
        current.fold((0, 0), |(spent, reserved), call| {
            let share = if counts_calls { 1 } else { call.cents };
            match call.state {
                State::Held => (spent, reserved + share),
                State::Unknown | State::Answered => (spent + share, reserved),
                State::NeverSent => (spent, reserved),
            }
        })
    }

    fn fits(&self, cents: i64) -> bool {
        BUDGETS.iter().all(|&(_, window, counts_calls, limit)| {
            let (spent, reserved) = self.used(window, counts_calls);
            spent + reserved + if counts_calls { 1 } else { cents } <= limit
        })
    }
}

fn in_unit(number: i64, counts_calls: bool) -> Amount {
    Amount::from_nanos(number * if counts_calls { 1_000_000_000 } else { 10_000_000 })
}

async fn run(steps: Vec<Step>) {
    let site = Site::new().await;
    let claims = BUDGETS.map(|(window, _, counts_calls, limit)| {
        let unit = if counts_calls { Unit::Calls } else { Unit::Cost };
        claim(Budget { unit, ..Budget::new(window.as_str(), in_unit(limit, counts_calls), window) })
    });
    let budgets = claims.clone().map(|claim| claim.budget);
    let mut model = Model { clock: site.now.lock().as_second() / 60, ..Model::default() };
    let (mut ledgers, observer) = ([(); PROCESSES].map(|()| site.open()), site.open());
    // The process, the call's place in the model, and its reservation.
    let mut open: Vec<(usize, usize, Reservation)> = Vec::new();
    let paid = |cents| Settlement::without_reply(Outcome::Success, in_unit(cents, false));

    for step in steps {
        match step {
            Step::Reserve { process, cents } => {
                let call = call();
                let held = ledgers[process]
                    .reserve(call.clone(), in_unit(cents, false), "USD", &claims)
                    .await;
                assert!(!matches!(held, Err(ReserveError::Unavailable(_))), "{held:?}");
                assert_eq!(held.is_ok(), model.fits(cents));
                if let Ok(held) = held {
                    open.push((process, model.calls.len(), held));
                    let minute = model.minute();
                    model.calls.push(ModelCall { id: call.id, minute, cents, state: State::Held });
                }
            }
            Step::Settle { pick, cents } if !open.is_empty() => {
                let (_, index, held) = open.remove(pick % open.len());
                held.settle(paid(cents)).await;
                (model.calls[index].state, model.calls[index].cents) = (State::Answered, cents);
            }
            Step::Release { pick } if !open.is_empty() => {
                let (_, index, held) = open.remove(pick % open.len());
                held.settle(ended(Outcome::NeverSent, "1")).await;
                model.calls[index].state = State::NeverSent;
            }
            Step::Drop { pick } if !open.is_empty() => {
                let (process, index, held) = open.remove(pick % open.len());
                drop(held);
                ledgers[process].submit_and_wait(|_| {}).await;
                model.calls[index].state = State::Unknown;
            }
            Step::LateReply { pick, cents } if !model.calls.is_empty() => {
                let index = pick % model.calls.len();
                let call = &mut model.calls[index];
                observer.correct(&call.id, paid(cents)).await;
                if call.state == State::Unknown {
                    (call.state, call.cents) = (State::Answered, cents);
                }
            }
            Step::Crash { process } => {
                let lost = open.extract_if(.., |held| held.0 == process).map(|(_, index, held)| {
                    model.calls[index].state = State::Unknown;
                    held
                });
                std::mem::replace(&mut ledgers[process], site.open()).die(lost.collect()).await;
            }
            Step::MoveClock { minutes } => {
                *site.now.lock() += SignedDuration::from_mins(minutes);
                model.clock += minutes;
            }
            _ => {}
        }
        let standings = observer.standings(&budgets, None).await.unwrap();
        for (standing, (_, window, counts_calls, _)) in standings.iter().zip(BUDGETS) {
            let (spent, reserved) = model.used(window, counts_calls);
            let expected = (in_unit(spent, counts_calls), in_unit(reserved, counts_calls));
            assert_eq!((standing.spent, standing.reserved), expected, "{}", standing.budget.name);
        }
    }
    observer.assert_sound().await;
    drop(open);
    for ledger in ledgers.iter().chain([&observer]) {
        ledger.close().await;
    }
}

fn config() -> Config {
    let number = |name| std::env::var(name).ok().and_then(|number| number.parse().ok());
    Config {
        cases: number("PROPTEST_CASES").map_or(24, |cases: u64| cases as u32),
        rng_seed: RngSeed::Fixed(number("PROPTEST_RNG_SEED").unwrap_or(1)),
        failure_persistence: None,
        max_shrink_time: 20_000,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_ledger_agrees_with_a_plain_list_of_calls(steps in prop::collection::vec(step(), 1..120)) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(run(steps));
    }
}
