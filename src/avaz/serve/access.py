"""Who may use the server: the key, and the checks that keep other sites' pages out."""

import base64
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import Scope

from avaz.serve.config import Config
from avaz.serve.refusals import Refusal

KEY_PROTOCOL = "avaz.key."
"""A browser can't set a WebSocket's headers, so it offers this subprotocol, followed by the key in base64url."""

# No public site can have such a name, so none can point one at us. A name without a dot counts too.
_PRIVATE_DOMAINS = (".localhost", ".local", ".internal", ".home.arpa")


class Access:
    def __init__(self, config: Config, loopback: bool) -> None:
        self._key = config.api_key and config.api_key.encode()
        self._loopback = loopback
        self._hosts = {_host_name(host) for host in config.allowed_hosts}
        self.origins = config.origins()

    def check(self, scope: Scope, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        # A site that points its own name at this address passes for our origin, but can't know the key.
        if not self._key and not self._is_ours(_host_name(host)):
            raise Refusal(403, "host_not_allowed", "The server doesn't go by this name. Add it with --allow-host.")
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}", *self.origins):
            raise Refusal(403, "origin_not_allowed", "This site may not use the server. Add it with --allow-origin.")
        if self._key and _needs_key(scope) and not self._has_key(self._key, scope, headers):
            message = "The API key is wrong or missing. Send 'Authorization: Bearer KEY'."
            raise Refusal(401, "invalid_api_key", message, headers={"WWW-Authenticate": "Bearer"})

    def _is_ours(self, name: str) -> bool:
        if name and name in self._hosts:
            return True
        try:
            address = ipaddress.ip_address(name)
        except ValueError:
            if self._loopback:
                return name in ("localhost", "host.docker.internal")
            return "." not in name or name.endswith(_PRIVATE_DOMAINS)
        return address.is_loopback or not self._loopback

    @staticmethod
    def _has_key(key: bytes, scope: Scope, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(), key):
            return True
        offer = KEY_PROTOCOL.encode() + base64.urlsafe_b64encode(key).rstrip(b"=")
        return any(hmac.compare_digest(offered.encode(), offer) for offered in scope.get("subprotocols", ()))


def _needs_key(scope: Scope) -> bool:
    """All but the pages, the probes and the model list, which Open WebUI's older versions ask for without one."""
    if scope["type"] == "websocket" or scope["method"] not in ("GET", "HEAD"):
        return True
    path = scope["path"].removeprefix(scope.get("root_path", ""))
    return path.startswith(("/v1/", "/metrics")) and path not in ("/v1/", "/v1/audio/models")


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
