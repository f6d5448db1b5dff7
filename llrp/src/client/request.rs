//! Ties a reply to its request.

use std::time::Instant;

use super::Error;
use crate::message::*;
use crate::{Frame, Header, impinj};

/// A request that has not been answered yet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    pub id: u32,
    pub kind: u16,
    pub sent: Instant,
}

impl Request {
    pub fn name(&self) -> &'static str {
        name(self.kind)
    }

    /// The id alone is not enough: a reader numbers its own messages as it likes, and may still
    /// hold replies meant for an earlier connection.
    pub fn is_answered_by(&self, header: Header) -> bool {
        let reply_kind = match self.kind {
            CloseConnection::TYPE => CloseConnectionResponse::TYPE,
            CustomMessage::TYPE => CustomMessage::TYPE,
            // The standard numbers every other response ten above its request.
            kind => kind + 10,
        };
        header.id == self.id && [reply_kind, ErrorMessage::TYPE].contains(&header.kind)
    }

    /// The reply in `frame`, if it tells of success.
    pub fn outcome(&self, frame: &Frame) -> Result<Body, Error> {
        let reply = frame.decode().map_err(Error::Malformed)?.body;
        let status = match &reply {
            Body::CustomMessage(custom) => {
                impinj::EnableExtensionsResponse::try_from(custom)
                    .map_err(Error::Malformed)?
                    .status
            }
            reply => reply.status().cloned().unwrap_or_default(),
        };
        if status.is_success() && reply.kind() != ErrorMessage::TYPE {
            return Ok(reply);
        }
        Err(Error::Refused {
            what: self.name(),
            status: Box::new(status),
        })
    }
}
