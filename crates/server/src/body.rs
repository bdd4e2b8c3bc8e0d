//! A request's body that is read to its end even if its handler never looks at it.
//!
//! Otherwise the connection would be closed without notice after a refusal. Many clients would then
//! never see the refusal, and a proxy would send somebody else's request into the dead connection.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::Request;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::header::EXPECT;

pub(crate) const BODY_TIME: Duration = Duration::from_secs(10);
/// How much of a body is read only to be thrown away.
const MAX_DRAINED: usize = 32 << 20;

/// Holds nothing once the body has ended.
struct Drained(Option<Incoming>);

pub(crate) fn drained(request: Request<Incoming>) -> axum::extract::Request {
    // A client that waits to be asked for its body sends none after a refusal, so closing is right.
    let is_offered = request.headers().contains_key(EXPECT);
    request.map(|body| match body.is_end_stream() {
        true => axum::body::Body::empty(),
        false if is_offered => axum::body::Body::new(body),
        false => axum::body::Body::new(Drained(Some(body))),
    })
}

impl Body for Drained {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Some(body) = &mut self.0 else {
            return Poll::Ready(None);
        };
        let frame = ready!(Pin::new(body).poll_frame(context));
        self.0.take_if(|_| !matches!(frame, Some(Ok(_))));
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.0
            .as_ref()
            .map_or(SizeHint::with_exact(0), Body::size_hint)
    }
}

impl Drop for Drained {
    fn drop(&mut self) {
        if let Some(mut rest) = self.0.take().map(|body| Limited::new(body, MAX_DRAINED)) {
            tokio::spawn(tokio::time::timeout(BODY_TIME, async move {
                while let Some(Ok(_)) = rest.frame().await {}
            }));
        }
    }
}
