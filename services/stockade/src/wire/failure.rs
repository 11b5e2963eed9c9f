//! The one mapping from what went wrong to a gRPC status.

use std::{collections::HashMap, time::Duration};

use bytes::Bytes;
use prost::Message;
use stockade_api::{ERROR_DOMAIN, v1::ErrorReason};
use stockade_core::{Key, Reason, Refusal};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::store::{self, Damage};

/// Bytes of causes in a message, and in the details, which also repeat the message. With base64 and
/// percent-encoding, the details stay under 4 KiB and the trailers under 8 KiB.
const MESSAGE_BYTES: usize = 500;
const LISTED_BYTES: usize = 1100;
/// For clients that lack the `google.rpc` types, these repeat what the details say.
const REASON_TRAILER: &str = "stockade-error-reason";
const REPLAYED_TRAILER: &str = "stockade-replayed";
const RETRY_DELAY: Duration = Duration::from_millis(100);

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// An error as a caller sees it.
#[derive(Clone, Debug)]
pub struct Failure(Status);

fn code(reason: ErrorReason) -> Code {
    use ErrorReason as R;
    match reason {
        R::InvalidField | R::LimitExceeded => Code::InvalidArgument,
        R::InsufficientStock
        | R::ReservationExpired
        | R::ReservationClosed
        | R::ReservationShort
        | R::ExceedsReservation
        | R::ExceedsLock
        | R::ExceedsCommitted
        | R::InboundClosed
        | R::ExceedsTransfer
        | R::TransferClosed
        | R::BatchExpiryConflict
        | R::PickLost
        | R::ConstraintNotMet
        | R::ProductUnavailable
        | R::VersionNotReached => Code::FailedPrecondition,
        R::VersionConflict | R::CountConflict => Code::Aborted,
        R::RequestIdReused
        | R::RequestAlreadyApplied
        | R::ReservationExists
        | R::LockExists
        | R::TransferExists => Code::AlreadyExists,
        R::ItemNotFound
        | R::ReservationNotFound
        | R::ProductNotFound
        | R::LineNotFound
        | R::LockNotFound
        | R::InboundNotFound
        | R::BatchNotFound
        | R::LocationNotFound
        | R::WarehouseNotFound
        | R::ServiceNotFound
        | R::TransferNotFound => Code::NotFound,
        R::Overloaded | R::PrimaryUnavailable | R::RedisUnavailable | R::ShuttingDown => {
            Code::Unavailable
        }
        R::RateLimited => Code::ResourceExhausted,
        R::Unsupported => Code::Unimplemented,
        R::CursorExpired => Code::OutOfRange,
        R::Unauthenticated => Code::Unauthenticated,
        R::PermissionDenied => Code::PermissionDenied,
        R::DeadlineExceeded => Code::DeadlineExceeded,
        R::Internal | R::Unspecified => Code::Internal,
    }
}

impl Failure {
    pub fn new(reason: ErrorReason, message: impl Into<String>) -> Self {
        Self::with(reason, message.into(), ErrorDetails::new(), HashMap::new())
    }

    fn with(
        reason: ErrorReason,
        message: String,
        mut details: ErrorDetails,
        metadata: HashMap<String, String>,
    ) -> Self {
        let name = reason.as_str_name().trim_start_matches("ERROR_REASON_");
        details.set_error_info(name, ERROR_DOMAIN, metadata);
        if matches!(code(reason), Code::Unavailable | Code::ResourceExhausted) {
            details.set_retry_info(Some(RETRY_DELAY));
        }
        Self(Status::with_error_details(code(reason), message, details))
            .with_trailer(REASON_TRAILER, name)
    }

    fn with_trailer(mut self, name: &'static str, value: &str) -> Self {
        if let Ok(value) = value.parse() {
            self.0.metadata_mut().insert(name, value);
        }
        self
    }

    /// Whether a write failed only because its plan was outdated. Any other conflict is a stored answer.
    pub fn is_outdated_plan(&self) -> bool {
        self.0.code() == Code::Aborted
    }

    /// `INVALID_FIELD` or `LIMIT_EXCEEDED`, with a `BadRequest` that names the field.
    pub(super) fn bad_request(reason: ErrorReason, field: &str, message: String) -> Self {
        let details = ErrorDetails::with_bad_request_violation(field, &message);
        Self::with(reason, message, details, HashMap::new())
    }

    pub fn overloaded(what: &str) -> Self {
        Self::new(
            ErrorReason::Overloaded,
            format!("too many {what} are waiting: try again shortly"),
        )
    }

    pub fn shutting_down() -> Self {
        Self::new(ErrorReason::ShuttingDown, "this replica is shutting down: try again")
    }

    /// Logs the cause, which may hold what a caller must not see.
    pub fn internal(cause: &dyn std::fmt::Display) -> Self {
        tracing::error!(%cause, "internal error");
        Self::new(
            ErrorReason::Internal,
            "the service failed, and has logged why: try again with the same request_id",
        )
    }

    /// The encoded `google.rpc.Status`, as a stored answer keeps it.
    pub fn to_bytes(&self) -> Bytes {
        Bytes::copy_from_slice(self.0.details())
    }

    /// A stored refusal, which says so if it `is_replay`.
    pub fn from_bytes(details: Bytes, is_replay: bool) -> Self {
        let stored = match tonic_types::Status::decode(&details[..]) {
            Ok(stored) => Status::with_details(stored.code.into(), stored.message, details),
            Err(error) => return Self::internal(&error),
        };
        let Some(mut info) = stored.get_details_error_info() else { return Self(stored) };
        if !is_replay {
            return Self(stored).with_trailer(REASON_TRAILER, &info.reason);
        }
        let mut details = stored.get_error_details();
        info.metadata.insert("replayed".into(), "true".into());
        details.set_error_info(&info.reason, info.domain, info.metadata);
        Self(Status::with_error_details(stored.code(), stored.message(), details))
            .with_trailer(REASON_TRAILER, &info.reason)
            .with_trailer(REPLAYED_TRAILER, "true")
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<Box<Damage>> for Failure {
    fn from(damage: Box<Damage>) -> Self {
        let Key { owner_id, warehouse_id, .. } = &damage.key;
        tracing::error!(%owner_id, %warehouse_id, cause = %damage, "a record is damaged");
        let message =
            format!("the stored {} cannot be read, and the log says why", damage.subject());
        Self::new(ErrorReason::Internal, message)
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Busy | store::Error::Blocked => Self::overloaded("calls to the database"),
            store::Error::Unavailable(_) => Self::new(
                ErrorReason::PrimaryUnavailable,
                "the primary database is unavailable: try again, a write with the same request_id",
            ),
            store::Error::Damaged(damage) => damage.into(),
            _ => Self::internal(&error),
        }
    }
}

/// How many of `causes` fit in `bytes`, each with `overhead`; at least one.
fn fitting(causes: &[String], bytes: usize, overhead: usize) -> usize {
    let mut total = 0;
    let fits = |cause: &&String| {
        total += cause.len() + overhead;
        total <= bytes
    };
    causes.iter().take_while(fits).count().max(1).min(causes.len())
}

impl From<&Refusal> for Failure {
    fn from(Refusal { reason, causes, shortages }: &Refusal) -> Self {
        macro_rules! same_name {
            ($($name:ident),*) => {
                match reason {
                    $(Reason::$name => ErrorReason::$name,)*
                    Reason::PlanOutdated => ErrorReason::VersionConflict,
                    Reason::InvalidField(field) => {
                        return Self::bad_request(ErrorReason::InvalidField, field, causes.concat());
                    }
                }
            };
        }
        let reason = same_name!(
            LimitExceeded,
            InsufficientStock,
            ReservationExpired,
            ReservationClosed,
            ReservationShort,
            ReservationExists,
            ReservationNotFound,
            ExceedsReservation,
            ExceedsLock,
            ExceedsTransfer,
            ProductUnavailable,
            ProductNotFound,
            VersionConflict,
            CountConflict,
            LineNotFound,
            LockNotFound,
            LockExists,
            TransferNotFound,
            TransferExists,
            TransferClosed,
            BatchExpiryConflict,
            BatchNotFound,
            LocationNotFound,
            WarehouseNotFound,
            PickLost,
            ExceedsCommitted,
            InboundNotFound,
            InboundClosed,
            ConstraintNotMet,
            PermissionDenied
        );
        let (told, rest) = causes.split_at(fitting(causes, MESSAGE_BYTES, 2));
        let more =
            if rest.is_empty() { String::new() } else { format!("; and {} more", rest.len()) };

        let (mut details, mut metadata) = (ErrorDetails::new(), HashMap::new());
        if matches!(reason, ErrorReason::InsufficientStock | ErrorReason::CountConflict) {
            metadata.insert("line_count".to_owned(), causes.len().to_string());
            let subject =
                |index: usize| shortages.get(index).map_or("", |shortage| shortage.sku_id.as_str());
            let longest = (0..causes.len()).map(|index| subject(index).len()).max().unwrap_or(0);
            for (index, cause) in
                causes.iter().enumerate().take(fitting(causes, LISTED_BYTES, longest + 14))
            {
                details.add_precondition_failure_violation("LINE", subject(index), cause);
            }
        }
        if let Some(first) = shortages.first() {
            let figures: [(_, String); 4] = [
                ("line_id", (&first.line_id).into()),
                ("sku_id", (&first.sku_id).into()),
                ("requested", first.requested.into()),
                ("available", first.available.into()),
            ];
            metadata.extend(figures.map(|(name, value)| (name.to_owned(), value)));
            if let Some((warehouse, version)) = &first.item {
                metadata.insert("warehouse_id".into(), warehouse.into());
                metadata.insert("version".into(), version.to_string());
            }
        }
        Self::with(reason, told.join("; ") + &more, details, metadata)
    }
}
