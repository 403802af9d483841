//! Windows, clocks, and configs that give one name to budgets that differ.

use jiff::tz::{TimeZone, offset};

use super::*;
use crate::policy::{Mode, Per};

#[tokio::test]
async fn a_call_settles_in_the_window_that_reserved_it() {
    let site = Site::new().await;
    let (ledger, budget) = (site.open_deferring(), claim(daily("1")));
    *site.now.lock() = "2026-03-10T23:59:59.999Z".parse().unwrap();
    let held = ledger.hold("1", &budget).await.unwrap();
    assert_eq!(held.standings()[0].resets_at.unwrap().to_string(), "2026-03-11T00:00:00Z");
    *site.now.lock() += SignedDuration::from_millis(1);
    assert_eq!(held.settle(ended(Outcome::Success, "1")).await[0].remaining(), amount("1"));
    ledger.buy("1", &budget).await.unwrap();
    ledger.assert_sound().await;
}

#[tokio::test]
async fn a_settlement_that_trails_its_reply_still_counts_everywhere() {
    let site = Site::new().await;
    let (ledger, budget) = (site.open_deferring(), claim(daily("1")));
    let held = ledger.hold("0.60", &budget).await.unwrap();
    assert_eq!(held.settle(ended(Outcome::Success, "0.60")).await[0].spent, amount("0.60"));
    assert!(site.open().buy("0.60", &budget).await.is_none());
    assert_eq!(ledger.used(&budget).await, "0.60+0.00");
    ledger.assert_sound().await;
}

#[tokio::test]
async fn setting_the_clock_back_opens_no_fresh_window() {
    let site = Site::new().await;
    let budget = claim(daily("1"));
    site.open().buy("0.60", &budget).await.unwrap();
    site.pass_hours(-24 * 400);
    let ledger = site.open();
    assert!(ledger.buy("0.60", &budget).await.is_none());
    ledger.buy("0.40", &budget).await.unwrap();
    site.pass_hours(24 * 400);
    assert_eq!(ledger.used(&budget).await, "1.00+0.00");
}

#[tokio::test]
async fn each_config_holds_the_shared_counter_to_its_own_limit() {
    let site = Site::new().await;
    let (ledger, low, high) = (site.open(), claim(daily("1")), claim(daily("5")));
    ledger.buy("2", &high).await.unwrap();
    assert_eq!(ledger.known_budgets().await.unwrap(), std::slice::from_ref(&high.budget));
    assert!(ledger.buy("0.10", &low).await.is_none());
    assert_eq!(ledger.known_budgets().await.unwrap()[0], low.budget);
    ledger.buy("3", &high).await.unwrap();
}

#[tokio::test]
async fn a_longer_window_counts_what_the_shorter_one_spent() {
    let site = Site::new().await;
    let (ledger, day) = (site.open(), claim(daily("1")));
    ledger.buy("1", &day).await.unwrap();
    site.pass_hours(24);
    ledger.buy("1", &day).await.unwrap();
    assert_eq!(
        ledger.used(&claim(Budget { window: Window::Month, ..daily("9") })).await,
        "2.00+0.00"
    );
}

#[tokio::test]
async fn a_shorter_window_counts_the_longer_one_only_while_it_is_drawn_on() {
    let site = Site::new().await;
    let (ledger, day) = (site.open(), claim(daily("1")));
    ledger.buy("5", &claim(Budget { window: Window::Total, ..daily("9") })).await.unwrap();
    assert!(ledger.buy("1", &day).await.is_none());
    site.pass_hours(24);
    ledger.buy("1", &day).await.unwrap();
}

#[tokio::test]
async fn changing_the_zone_does_not_reset_a_budget() {
    let site = Site::new().await;
    let (ledger, east) =
        (site.open(), claim(Budget { zone: TimeZone::fixed(offset(9)), ..daily("1") }));
    ledger.buy("1", &claim(daily("1"))).await.unwrap();
    assert!(ledger.buy("0.10", &east).await.is_none());
    assert_eq!(ledger.known_budgets().await.unwrap()[0], east.budget);
    site.pass_hours(3);
    ledger.buy("1", &east).await.unwrap();
}

#[tokio::test]
async fn a_second_currency_is_refused_until_the_window_ends() {
    let site = Site::new().await;
    let (ledger, claims) = (site.open(), [claim(in_euros(daily("5")))]);
    ledger.buy("1", &claim(daily("5"))).await.unwrap();
    let refused = ledger.reserve(call(), amount("1"), "EUR", &claims).await.unwrap_err();
    assert!(matches!(refused, ReserveError::Unavailable(LedgerError::OtherCurrency { .. })));
    site.pass_hours(24);
    drop(ledger.reserve(call(), amount("1"), "EUR", &claims).await.unwrap());
    let report = ledger.report(&Filter::default(), &[Grouping::Tool], TimeZone::UTC).await.unwrap();
    assert_eq!(report.totals.iter().map(|it| it.spent).collect::<Vec<_>>(), [amount("1"); 2]);
}

fn in_euros(budget: Budget) -> Budget {
    Budget { currency: "EUR".into(), ..budget }
}

async fn spend(ledger: &Ledger, price: &str, claim: &Claim) {
    let claims = std::slice::from_ref(claim);
    let held = ledger.reserve(call(), amount(price), &claim.budget.currency, claims).await;
    held.unwrap().settle(ended(Outcome::Success, price)).await;
}

#[tokio::test]
async fn an_observer_counts_with_its_own_currency_only() {
    for (per, key) in [(None, None), (Some(Per::Label), Some("a".to_owned()))] {
        let site = Site::new().await;
        let enforced = Budget { per, ..daily("2") };
        let observed = Budget { mode: Mode::Observe, ..enforced.clone() };
        let [euros, observed, enforced] = [in_euros(observed.clone()), observed, enforced]
            .map(|budget| Claim { key: key.clone(), ..claim(budget) });
        let ledger = site.open();
        for budget in [&euros, &enforced, &euros, &observed, &euros] {
            spend(&ledger, "1", budget).await;
        }
        assert!(ledger.buy("0.01", &enforced).await.is_none());
        assert_eq!(ledger.used(&enforced).await, "2.00+0.00");
        assert_eq!(ledger.used(&euros).await, "3.00+0.00");
        ledger.assert_sound().await;
    }
}

#[tokio::test]
async fn a_late_charge_is_not_added_to_another_currency() {
    let site = Site::new().await;
    let (ledger, dollars, euros) = (site.open(), claim(daily("5")), claim(in_euros(daily("5"))));
    let held = ledger.hold("0", &dollars).await.unwrap();
    spend(&ledger, "1", &euros).await;
    held.settle(ended(Outcome::Success, "2")).await;
    assert_eq!(ledger.used(&dollars).await, "2.00+0.00");
    assert_eq!(ledger.used(&euros).await, "1.00+0.00");
    ledger.assert_sound().await;
}

#[tokio::test]
async fn a_ledger_whose_tables_are_gone_is_not_made_again() {
    let site = Site::new().await;
    let (ledger, budget) = (site.open(), claim(daily("5")));
    ledger.buy("1", &budget).await.unwrap();
    let is_postgres = site.settings.url.is_some();
    site.tamper(if is_postgres { "DROP SCHEMA gateway CASCADE" } else { "DROP TABLE ledger" })
        .await;
    assert!(ledger.hold("1", &budget).await.is_err());
    let refused = ledger.hold("1", &budget).await.unwrap_err().to_string();
    assert!(refused.contains("holds no ledger"), "{refused}");
}

#[tokio::test]
async fn a_process_budget_is_not_shared() {
    let site = Site::new().await;
    let (ledger, budget) = (site.open(), claim(Budget { window: Window::Process, ..daily("1") }));
    ledger.buy("1", &budget).await.unwrap();
    assert!(ledger.buy("1", &budget).await.is_none());
    site.open().buy("1", &budget).await.unwrap();
}

#[tokio::test]
async fn a_newer_format_is_refused_by_running_and_new_processes() {
    let site = Site::new().await;
    let (running, budget) = (site.open(), claim(daily("5")));
    running.buy("1", &budget).await.unwrap();
    site.tamper("UPDATE ledger SET format = 99").await;
    for ledger in [running, site.open()] {
        let refused = ledger.hold("1", &budget).await.unwrap_err().to_string();
        assert!(refused.contains("has format 99"), "{refused}");
    }
}

#[tokio::test]
async fn another_ledger_in_the_same_place_is_refused() {
    let site = Site::new().await;
    let (ledger, budget) = (site.open(), claim(daily("5")));
    ledger.buy("1", &budget).await.unwrap();
    site.tamper("UPDATE ledger SET id = 'other'").await;
    let refused = ledger.hold("1", &budget).await.unwrap_err();
    assert!(matches!(refused, ReserveError::Unavailable(LedgerError::Damaged(_))), "{refused}");
}

#[tokio::test]
async fn a_slow_call_is_told_what_others_spent_meanwhile() {
    let (site, budget) = (Site::new().await, claim(daily("10")));
    let ledger = site.open_deferring();
    let held = ledger.hold("1", &budget).await.unwrap();
    site.open().buy("8", &budget).await.unwrap();
    *site.now.lock() += SignedDuration::from_millis(100);
    assert_eq!(held.settle(ended(Outcome::Success, "1")).await[0].remaining(), amount("1"));
}
