//! Why subnet administration gave no answer.

use ibfab_mad::{RequestError, TransportError};
use ibfab_topo::BuildError;
use ibfab_wire::mad::Status;
use ibfab_wire::sa::SaStatus;
use ibfab_wire::smp::PortState;
use ibfab_wire::{DecodeError, Lid};

/// Why a client has no answer to give.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The local port is not Active, so no subnet manager has set it up.
    #[error("the local port is {0}, not Active: check its cable, and that a subnet manager runs")]
    PortNotActive(PortState),
    /// The SA stayed silent.
    #[error(
        "subnet administration at LID {0} does not answer: it is starting, or the key is wrong"
    )]
    NoAnswer(Lid),
    /// The SA refused, or a Get did not match exactly one record.
    #[error("subnet administration answered: {0}")]
    Refused(SaStatus),
    /// The SA does not serve this kind of request, or has stopped, and its host refuses.
    #[error("subnet administration does not run, or lacks this request: status {0}")]
    Unsupported(Status),
    /// A request for paths names more ports than one MAD holds.
    #[error("{0} GIDs are named, but one request holds 11")]
    TooManyGids(usize),
    /// The local port failed, or the answer is malformed.
    #[error(transparent)]
    Request(#[from] RequestError),
    /// The SA's records describe a fabric that cannot exist.
    #[error("the records of subnet administration contradict each other: {0}")]
    Inconsistent(Box<BuildError>),
    /// The SA's records lack even the local port's cable, so they are not the fabric.
    #[error(
        "subnet administration hides the fabric from this port. Is the port only a limited member of the default partition?"
    )]
    Hidden,
}

impl From<DecodeError> for ClientError {
    fn from(error: DecodeError) -> Self {
        Self::Request(error.into())
    }
}

impl From<TransportError> for ClientError {
    fn from(error: TransportError) -> Self {
        Self::Request(error.into())
    }
}

pub(crate) type Result<T> = std::result::Result<T, ClientError>;
