//! The settings of the performance manager, from our key `health` and OpenSM's `perfmgr` keys.

use ibfab_health::Mode;

use super::draft::Draft;
use super::finding::Remark;
use super::given::GivenValues;
use super::{Origin, Verdict, stated_settings};

/// Takes back what a key has set.
type Unset = fn(&mut Draft);

/// The values that OpenSM writes into a generated file, where ours differ.
const STOCK: [(&str, &str, Unset); 5] = [
    ("perfmgr", "FALSE", |it| it.has_perfmgr = None),
    ("perfmgr_sweep_time_s", "180", |it| it.config().health.interval = usual().interval),
    ("perfmgr_max_outstanding_queries", "500", |it| {
        it.config().health.in_flight = usual().in_flight
    }),
    ("perfmgr_log_errors", "TRUE", |it| it.settings.log.has_port_errors = false),
    ("perfmgr_xmit_wait_threshold", "65535", |it| it.config().health.wait_ticks = None),
];

fn usual() -> ibfab_health::Config {
    ibfab_health::Config::default()
}

pub(super) fn resolve(draft: &mut Draft, entries: &GivenValues, remarks: &mut Vec<Remark>) {
    for (key, stock, unset) in STOCK.into_iter().filter(|_| stated_settings::is_generated(entries))
    {
        let is_line =
            entries.by_key.get(key).is_some_and(|it| matches!(it.origin, Origin::Line(..)));
        if is_line && entries.value(key).is_some_and(|value| value.means(stock)) {
            unset(draft);
            let note = "this is OpenSM's stock value in a generated file, which counts as unset";
            remarks.push(Remark::new(key, Verdict::Harmless, note));
        }
    }
    match (draft.health_mode, draft.has_perfmgr) {
        (Some(mode), has_perfmgr) => {
            draft.config().health.mode = mode;
            let note = "health takes its place";
            remarks.extend(has_perfmgr.map(|_| Remark::new("perfmgr", Verdict::Harmless, note)));
        }
        (None, Some(false)) => draft.config().health.mode = Mode::Off,
        (None, _) => {}
    }
}
