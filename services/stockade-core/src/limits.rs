//! The stated limits. Input past one is refused with a message that names it.

/// Bytes in an id.
pub const ID_BYTES: usize = 128;
/// Bytes in a reason or a product's name.
pub const TEXT_BYTES: usize = 1024;
/// Lines in a request or a reservation, SKUs in a batch read, and SKUs under one lock.
pub const LINES: usize = 5000;
/// Lines of a reservation, when a line counts once for each warehouse that it has been in.
pub const LINE_PARTS: usize = 4 * LINES;
/// Dates on which an item expects supply, and sorts of stock that it has backorders for.
pub const PROMISES: usize = 10_000;
/// Non-empty positions of an item.
pub const POSITIONS: usize = 10_000;
/// Locks in force on an item, not counting those on expired batches.
pub const LOCKS: usize = 10_000;
/// Movements or affected ids listed in a reply; the rest are counted.
pub const LISTED: usize = 1000;
/// Bytes in a request or a reply.
pub const MESSAGE_BYTES: usize = 4 << 20;
/// Bytes of a reply that an eviction lets one reservation's allocations grow to. The rest is for its lines.
pub const ALLOCATION_BYTES: usize = 3 << 20;
/// Bytes of reservations that one request reads in order to evict or fill them. The sweeper does the rest.
pub const EVICTION_BYTES: usize = 3 << 20;
/// Bytes of records that one request may read.
pub const WORK_BYTES: usize = 64 << 20;
/// Location prefixes in all of a warehouse's zones. It may have [`LINES`] zones.
pub const PREFIXES: usize = 10_000;
/// Reservations that one move of a whole position carries along.
pub const CARRIED_HOLDERS: u32 = 8192;
