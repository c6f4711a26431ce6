"""Run as a script: a one-machine Ray on loopback with two replicas, until standard input closes."""

import json
import os
import sys
from pathlib import Path

from platformdirs import user_cache_path


def confined(home):
    """The environment that keeps Ray to this machine."""
    # Even with usage statistics off, Ray asks three clouds' metadata servers where it is, unless this file tells it.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(home),
        "XDG_CACHE_HOME": str(user_cache_path()),  # the compiled kernels
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this means loopback
    }


def main(port):
    import ray
    from ray import serve

    from avaz.serve.ray_app import build

    home = Path(os.environ["HOME"])
    ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100 * 2**20, _temp_dir=str(home / "r"))
    try:
        serve.start(http_options={"host": "127.0.0.1", "port": port})
        serve.run(build({"voices": "mini", "replicas": "2", "threads": "1", "capacity": "100", "device": "cpu"}))
        for _ in sys.stdin:
            details = ray.get(serve.context._get_global_client()._controller.get_serve_instance_details.remote())
            replicas = details["applications"]["default"]["deployments"]["avaz"]["replicas"]
            print("replicas", json.dumps([each["pid"] for each in replicas if each["state"] == "RUNNING"]), flush=True)
    finally:
        ray.shutdown()


if __name__ == "__main__":
    main(int(sys.argv[1]))
