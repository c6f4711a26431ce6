"""Every way of saying no, in OpenAI's error shape. A message may quote the user, so only codes are ever logged."""

import json
import logging
import math
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

from starlette.responses import Response

from avaz.errors import AvazError, BusyError, InputError
from avaz.serve.config import MAX_HEAD_BYTES

log = logging.getLogger("avaz.serve")

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_LONGEST_MESSAGE = 500


class Refusal(AvazError):
    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        param: str | None = None,
        retry_after: float | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message[:_LONGEST_MESSAGE])
        self.status, self.code, self.param = status, code, param
        self._headers = headers or {}
        self.retry_after = None if retry_after is None else max(1, math.ceil(retry_after))

    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "server_error" if self.status >= 500 else "invalid_request_error")
        return {"error": {"message": str(self), "type": kind, "param": self.param, "code": self.code}}

    def response(self) -> Response:
        headers = dict(self._headers)
        if self.retry_after is not None:
            headers["Retry-After"] = str(self.retry_after)
        return Response(json.dumps(self.body()), self.status, headers, "application/json")


class Stalled(Exception):
    """The client has stopped taking what we send, so there is no way left to tell it anything."""


def overloaded(retry_after: float = 1) -> Refusal:
    return Refusal(429, "overloaded", "The server is at its capacity. Try again shortly.", retry_after=retry_after)


def too_many_connections(limit: int) -> Refusal:
    return Refusal(429, "too_many_connections", f"{limit} connections are open. Try again shortly.", retry_after=1)


def too_large(limit: int) -> Refusal:
    return Refusal(413, "too_large", f"The request is over {limit:,} bytes. Send less at a time.")


def headers_too_large() -> Refusal:
    return Refusal(431, "headers_too_large", f"The headers are over {MAX_HEAD_BYTES:,} bytes. Send fewer.")


def not_json(error: BaseException | None = None) -> Refusal:
    """`error` is what `json.loads` raised."""
    if isinstance(error, UnicodeError):
        cause = "This is not UTF-8"
    elif isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
    else:
        cause = "This can't be read"
    return Refusal(400, "invalid_json", f"{cause}. Send one JSON object, in UTF-8.")


def timed_out(seconds: float) -> Refusal:
    return Refusal(408, "timeout", f"The client was silent for too long ({seconds:g} s). Connect again.")


def invalid(errors: Sequence[Mapping[str, Any]]) -> Refusal:
    """The first of pydantic's complaints."""
    error = errors[0]
    place = [str(part) for part in error["loc"] if part != "body"]
    if error["type"] == "json_invalid" or (not place and not error["type"].startswith(("union_tag", "value_error"))):
        return not_json()
    param = ".".join(place)[:80] or None
    complaint = error["msg"].removeprefix("Value error, ").rstrip(".")
    return Refusal(400, "invalid_value", f"{param or 'The request'}: {complaint}.", param)


def refusal_for(error: BaseException) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, InputError):
        return Refusal(400, "invalid_input", str(error))
    if isinstance(error, BusyError):
        return overloaded()
    # An exception's own message could hold the user's text.
    log.error("unexpected %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, "internal_error", "The server failed. Its log says where.")
