//! The extractors by which a handler says who may call it.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rushgate_domain::sale::Claims;
use rushgate_domain::values::BuyerId;
use rushgate_domain::{Code, Refusal};

use super::credential;
use crate::App;
use crate::problem::Problem;

/// All the claims of a token that has been verified.
fn claims_of(token: &[u8]) -> Claims {
    let payload = token.split(|byte| *byte == b'.').nth(1);
    let json = payload.and_then(|payload| URL_SAFE_NO_PAD.decode(payload).ok());
    json.map(Claims::from_json).unwrap_or_default()
}

pub(crate) enum Caller {
    Admin,
    Shop,
    Buyer(BuyerId),
}

impl Caller {
    pub fn buyer(&self) -> Option<&BuyerId> {
        match self {
            Self::Buyer(buyer) => Some(buyer),
            _ => None,
        }
    }

    /// The buyer that a request is for: the token's, or the one that a key names.
    pub fn acting_for(self, named: Option<BuyerId>) -> Result<BuyerId, Refusal> {
        match (self, named) {
            (Self::Buyer(buyer), None) => Ok(buyer),
            (Self::Buyer(_), Some(_)) => {
                Err(Code::Forbidden.because("only a key may name a `buyer`"))
            }
            (_, named) => named.ok_or_else(|| {
                Refusal::invalid("buyer", "a request with a key must name the buyer")
            }),
        }
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let credential = credential(&parts.headers);
        if let Some(holder) =
            credential.and_then(|credential| app.identities.key_holder(credential))
        {
            return Ok(holder);
        }
        let missing = || {
            Code::Unauthorized.because("send a key or a buyer's token as `Authorization: Bearer`")
        };
        Ok(Self::Buyer(
            app.identities
                .buyer(credential.ok_or_else(missing)?, app)
                .await?,
        ))
    }
}

/// A caller whose claims a sale may ask for. A key has none.
pub(crate) struct CallerWithClaims {
    pub caller: Caller,
    pub claims: Claims,
}

impl FromRequestParts<Arc<App>> for CallerWithClaims {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let caller = Caller::from_request_parts(parts, app).await?;
        let token = caller.buyer().and_then(|_| credential(&parts.headers));
        Ok(Self {
            claims: token.map(claims_of).unwrap_or_default(),
            caller,
        })
    }
}

/// A caller with either key.
pub(crate) struct Keyholder;

impl FromRequestParts<Arc<App>> for Keyholder {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        match Caller::from_request_parts(parts, app).await? {
            Caller::Buyer(_) => Err(Code::Forbidden
                .because("this takes the shop's key or the admin key")
                .into()),
            _ => Ok(Self),
        }
    }
}

/// Whether a request that needs no credential has a key all the same.
pub(crate) struct HasKey(pub bool);

impl FromRequestParts<Arc<App>> for HasKey {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let holder =
            credential(&parts.headers).and_then(|credential| app.identities.key_holder(credential));
        Ok(Self(holder.is_some()))
    }
}

pub(crate) struct Admin;

impl FromRequestParts<Arc<App>> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        match Caller::from_request_parts(parts, app).await? {
            Caller::Admin => Ok(Self),
            _ => Err(Code::Forbidden.because("this takes the admin key").into()),
        }
    }
}
