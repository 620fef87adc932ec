//! A flag by which another thread ends a long routing call early.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Asks a [`Router`](crate::Router) to return the best routes that it has so far.
///
/// Clones share one flag. Once it is set, `auto` and `ftree` stop balancing, and return routes that
/// are complete and free of credit loops. An engine that has no such routes until it has finished
/// returns [`RouteError::Cancelled`](crate::RouteError::Cancelled).
///
/// ```
/// use ibfab_route::check::Checker;
/// use ibfab_route::{Router, Stop};
/// use ibfab_topo::{Generator, LidCache, LidPolicy, Shape};
///
/// let mut fabric = Generator::new(Shape::KAry { radix: 8 }).with_cut(0.05).generate()?;
/// LidPolicy::new().assign(&mut fabric, &mut LidCache::new())?;
///
/// let stop = Stop::new();
/// let router = Router::new().with_stop(stop.clone());
/// stop.request();
/// let routes = router.route(&fabric)?;
/// assert!(Checker::new(&fabric, &routes).safety().is_flawless());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// A handle on which no stop has been requested.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends every call that has this handle, now or later. Take a new handle for the next call.
    pub fn request(&self) {
        self.0.store(true, Relaxed);
    }

    /// Whether a stop has been requested.
    pub fn is_requested(&self) -> bool {
        self.0.load(Relaxed)
    }
}
