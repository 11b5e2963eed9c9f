//! A reservation as it is stored. One that has only ever been in one warehouse names it once, and any
//! other names it in each line.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    Label, Line, Reservation, ReservationState, ShortagePolicy, Time, Version, WarehouseId,
    is_default,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored<Lines: Default> {
    #[serde(skip_serializing_if = "is_default")]
    warehouse_id: WarehouseId,
    #[serde(skip_serializing_if = "is_default")]
    biz_no: Label,
    #[serde(skip_serializing_if = "is_default")]
    state: ReservationState,
    version: Version,
    #[serde(skip_serializing_if = "is_default")]
    policy: ShortagePolicy,
    #[serde(skip_serializing_if = "is_default")]
    expire_time: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    priority: i32,
    create_time: Time,
    lines: Lines,
}

#[derive(Serialize)]
struct StoredLine<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    warehouse_id: Option<&'a WarehouseId>,
    #[serde(flatten)]
    line: &'a Line,
}

impl Serialize for Reservation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let &Self { state, version, policy, expire_time, priority, create_time, .. } = self;
        let only = self.only_warehouse();
        let lines = self.lines.iter().map(|line| StoredLine {
            warehouse_id: only.is_none().then_some(&line.warehouse_id),
            line,
        });
        let stored = Stored {
            warehouse_id: only.cloned().unwrap_or_default(),
            biz_no: self.biz_no.clone(),
            state,
            version,
            policy,
            expire_time,
            priority,
            create_time,
            lines: lines.collect::<Vec<_>>(),
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Reservation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Stored::<Vec<Line>>::deserialize(deserializer)?;
        let Stored { state, version, policy, expire_time, priority, create_time, .. } = stored;
        let Stored { warehouse_id, biz_no, mut lines, .. } = stored;
        for line in lines.iter_mut().filter(|line| line.warehouse_id.is_empty()) {
            line.warehouse_id = warehouse_id.clone();
        }
        Ok(Self { biz_no, state, version, policy, expire_time, priority, create_time, lines })
    }
}
