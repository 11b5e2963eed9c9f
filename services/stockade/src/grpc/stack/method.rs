//! Everything that the stack knows of a method, worked out once so that a call costs one look-up.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;

use super::{budget::Capacity, meter::Meter, settings::Limits};
use crate::{
    grpc::{ROUTES, Route, routes::Class},
    metrics::Metrics,
};

/// The limit on any call but a stream, and the default deadline of an admin call.
pub const LONGEST_CALL: Duration = Duration::from_hours(1);
/// As good as no deadline, and within the range of a timer.
const NEVER: Duration = Duration::from_hours(365 * 24);

const HEALTH_CHECKS: usize = 4096;
/// A client that checks health keeps one watch open on each connection.
const HEALTH_WATCHES: usize = 8192;
const REFLECTIONS: usize = 256;

#[derive(Clone, Copy)]
pub enum Target {
    Api(&'static Route),
    Health,
    Reflection,
    ReflectionAlpha,
    Unknown,
}

pub struct Method {
    pub target: Target,
    pub is_stream: bool,
    pub default_deadline: Duration,
    pub longest_deadline: Duration,
    pub capacity: Capacity,
    pub meter: Meter,
}

pub struct Methods {
    by_path: HashMap<&'static str, Arc<Method>>,
    /// Every other path shares this one, and its label.
    unknown: Arc<Method>,
}

impl Methods {
    pub fn new(limits: &Limits, metrics: &Arc<Metrics>) -> Self {
        let capacity = |what, calls| Capacity::new(what, calls, limits.message_memory_mib << 20);
        let method = |name, target, capacity: &Capacity, deadline: Option<Duration>| {
            Arc::new(Method {
                target,
                is_stream: deadline.is_none(),
                default_deadline: deadline.unwrap_or(NEVER),
                longest_deadline: match (target, deadline) {
                    // A check takes no token, so one that stalls must not keep its place.
                    (Target::Health, Some(_)) => limits.receive_timeout.min(LONGEST_CALL),
                    (_, Some(_)) => LONGEST_CALL,
                    (_, None) => NEVER,
                },
                capacity: capacity.clone(),
                meter: Meter::new(name, metrics.clone()),
            })
        };
        let usual = Some(limits.default_deadline);

        let mut by_path = HashMap::default();
        for (class, capacity, deadline) in [
            (Class::Write, capacity("writes", limits.max_writes), usual),
            (Class::Display, capacity("display reads", limits.max_displays), usual),
            (Class::Read, capacity("reads", limits.max_reads), usual),
            (Class::Admin, capacity("admin calls", limits.max_admin_calls), Some(LONGEST_CALL)),
            (Class::Stream, capacity("watchers", limits.max_watchers), None),
        ] {
            for route in ROUTES.iter().filter(|route| route.class == class) {
                by_path.insert(
                    route.path,
                    method(route.method, Target::Api(route), &capacity, deadline),
                );
            }
        }

        let checks = capacity("health checks", HEALTH_CHECKS);
        let watches = capacity("health watchers", HEALTH_WATCHES);
        let reflections = capacity("reflection streams", REFLECTIONS);
        let reflection = |target| method("ServerReflectionInfo", target, &reflections, None);
        by_path.extend([
            ("/grpc.health.v1.Health/Check", method("Check", Target::Health, &checks, usual)),
            ("/grpc.health.v1.Health/Watch", method("Watch", Target::Health, &watches, None)),
            (
                "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
                reflection(Target::Reflection),
            ),
            (
                "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
                reflection(Target::ReflectionAlpha),
            ),
        ]);
        Self { by_path, unknown: method("unknown", Target::Unknown, &checks, usual) }
    }

    pub fn find(&self, path: &str) -> Arc<Method> {
        self.by_path.get(path).unwrap_or(&self.unknown).clone()
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Method>> {
        self.by_path.values()
    }
}
