"""Authenticates and authorizes callers as a kubelet does."""

import asyncio

import msgspec
from aiohttp import hdrs, web

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.kube.client import Client

TOKEN_REVIEWS_AT_ONCE = 16


class Authenticator:
    def __init__(self, home: Client) -> None:
        self._home = home
        self._reviews = asyncio.Semaphore(TOKEN_REVIEWS_AT_ONCE)

    async def caller(self, request: web.BaseRequest) -> Json:
        """Returns the fields that name the caller in a SubjectAccessReview. Raises HTTPException and ApiError."""
        if caller := _by_certificate(request) or await self._by_token(request):
            return caller
        raise web.HTTPUnauthorized(text="Unauthorized")

    async def _by_token(self, request: web.BaseRequest) -> Json | None:
        scheme, _, token = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()) or not token.isascii():
            return None
        # Anyone can send tokens. The API server, which has a certificate, never waits behind them.
        if self._reviews.locked():
            raise web.HTTPTooManyRequests(text=f"more than {TOKEN_REVIEWS_AT_ONCE} tokens are being checked")
        async with self._reviews:
            status = await _review(self._home, kinds.TOKEN_REVIEW, {"token": token})
        if not status.get("authenticated"):
            return None
        user: Json = status["user"]
        return {"user": user.get("username"), **{field: user.get(field) for field in ("uid", "groups", "extra")}}


def _by_certificate(request: web.BaseRequest) -> Json | None:
    """TLS has verified the certificate against the client CA, since one that fails ends the handshake."""
    subject = [pair for part in (request.get_extra_info("peercert") or {}).get("subject", ()) for pair in part]
    groups = [value for field, value in subject if field == "organizationName"]
    user = dict(subject).get("commonName")
    return {"user": user, "groups": [*groups, "system:authenticated"]} if user else None


async def authorize(home: Client, caller: Json, action: Json) -> None:
    """Raises HTTPForbidden and ApiError."""
    if not (await _review(home, kinds.SUBJECT_REVIEW, caller | {"resourceAttributes": action})).get("allowed"):
        asked = f"{action['verb']} {action['resource']}/{action['subresource']}"
        raise web.HTTPForbidden(text=f"Forbidden: {caller['user']} may not {asked}")


async def _review(home: Client, kind: kinds.Kind, spec: Json) -> Json:
    status: Json = msgspec.json.decode(await home.create(kind, kind.manifest({}, spec=spec)))["status"]
    return status
