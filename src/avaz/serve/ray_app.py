"""The same app as a Ray Serve deployment: `serve run avaz.serve.ray_app:build voices=ema replicas=4`."""

import logging
import os
from dataclasses import fields, replace
from typing import Any

from pydantic import PositiveInt, TypeAdapter, ValidationError

from avaz.errors import InputError, needs_extra
from avaz.serve.app import create_app
from avaz.serve.config import Config, Limits
from avaz.serve.process import tune_process
from avaz.serve.refusals import invalid, log
from avaz.serve.service import Service

with needs_extra("ray"):
    from ray import serve

THREADS_PER_REPLICA = 2
_LISTS = ("voices", "allowed_origins", "allowed_hosts")
_LIMITS = {field.name for field in fields(Limits)}
# Ray shows an application's arguments on its dashboard, so the key is not one of them.
_SETTINGS = {field.name for field in fields(Config)} - {"api_key", "limits"}


class Replica:
    def __init__(self, config: Config) -> None:
        config = replace(config, api_key=os.environ.get("AVAZ_API_KEY"))
        config.check_exposure("a Ray cluster", opt_out="no_auth=true")
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
        log.propagate = False
        self._service = Service(config)
        tune_process()

    def __serve_build_asgi_app__(self) -> Any:
        return create_app(self._service, loopback=False)


def build(args: dict[str, Any]) -> Any:
    """`args` are `replicas` and the fields of `Config` and `Limits`. A list may be one string, with commas."""
    known = {"replicas", *_SETTINGS, *_LIMITS}
    for name in args.keys() - known:
        raise InputError(f"There is no setting {name!r}. Choose from: {', '.join(sorted(known))}.")
    args = {
        name: value.split(",") if name in _LISTS and isinstance(value, str) else value for name, value in args.items()
    }
    settings = {"threads": THREADS_PER_REPLICA} | {name: args[name] for name in args.keys() & _SETTINGS}
    limits = {name: args[name] for name in args.keys() & _LIMITS}
    try:
        config = TypeAdapter(Config).validate_python({**settings, "limits": limits})
        replicas = TypeAdapter(dict[str, PositiveInt]).validate_python({"replicas": args.get("replicas", 2)})[
            "replicas"
        ]
    except ValidationError as error:
        raise InputError(str(invalid(error.errors()))) from None
    deployment = serve.deployment(
        name="avaz",
        num_replicas=replicas,
        ray_actor_options={"num_cpus": config.threads, "num_gpus": int(config.device.startswith("cuda"))},
        # Admission is each replica's own business; Ray's default would stop at five listeners.
        max_ongoing_requests=config.limits.connections,
        max_queued_requests=max(1, config.limits.queue),
        graceful_shutdown_timeout_s=config.limits.drain_seconds,
    )
    return deployment(serve.ingress()(Replica)).bind(config)
