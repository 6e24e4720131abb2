"""Authenticates and authorizes callers as a kubelet does."""

import ssl
import time

import msgspec
from aiohttp import hdrs, web

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.kube.client import Client


async def authenticate(home: Client, request: web.BaseRequest) -> Json:
    """Returns the fields that name the caller in a SubjectAccessReview. Raises HTTPUnauthorized and ApiError."""
    if caller := _by_certificate(request.get_extra_info("peercert")) or await _by_token(home, request):
        return caller
    raise web.HTTPUnauthorized(text="Unauthorized")


def _by_certificate(certificate: Json | None) -> Json | None:
    """TLS has verified it against the client CA. A resumed session may have done so before it expired."""
    if not certificate or ssl.cert_time_to_seconds(certificate["notAfter"]) < time.time():
        return None
    subject = [pair for part in certificate["subject"] for pair in part]
    groups = [value for field, value in subject if field == "organizationName"]
    user = dict(subject).get("commonName")
    return {"user": user, "groups": [*groups, "system:authenticated"]} if user else None


async def _by_token(home: Client, request: web.BaseRequest) -> Json | None:
    scheme, _, token = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    if scheme.lower() != "bearer" or not (token := token.strip()) or not token.isascii():
        return None
    status = await _review(home, kinds.TOKEN_REVIEW, {"token": token})
    if not status.get("authenticated"):
        return None
    user: Json = status["user"]
    return {"user": user.get("username"), **{field: user.get(field) for field in ("uid", "groups", "extra")}}


async def authorize(home: Client, caller: Json, action: Json) -> None:
    """Raises HTTPForbidden and ApiError."""
    if not (await _review(home, kinds.SUBJECT_REVIEW, caller | {"resourceAttributes": action})).get("allowed"):
        asked = f"{action['verb']} {action['resource']}/{action['subresource']}"
        raise web.HTTPForbidden(text=f"Forbidden: {caller['user']} may not {asked}")


async def _review(home: Client, kind: kinds.Kind, spec: Json) -> Json:
    status: Json = msgspec.json.decode(await home.create(kind, kind.manifest({}, spec=spec)))["status"]
    return status
