"""A static site: the studio page, with the browser engine and its runtimes behind it."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from avaz.export.bundle import PACKAGE, files_under, python_bundle
from avaz.export.graphs import Files, as_json, fingerprint
from avaz.export.npm import OnProgress, integrity_of, release_files
from avaz.voices import Voice

WEB = PACKAGE / "web"
ENGINE = WEB / "engine"
SERVICE_WORKER = "service-worker.js"
PAGE_SLOT = b'{ version: "", files: {} }'
SPEAKER = b'export { speaker } from "../engine/site/speaker.js";\n'
FROM_DISK = b'  <script defer src="engine/site/from-disk.js"></script>\n  '


def site_files(voice: Voice, graphs: Files, on_progress: OnProgress) -> Files:
    """The page comes last, so that a site that is being written doesn't look ready."""
    page = _page_files()
    return {
        **_runtime_files(on_progress),
        **{f"voice/{name}": content for name, content in graphs.items()},
        "engine/python.zip": python_bundle(),
        "NOTICE.txt": _notice(voice),
        SERVICE_WORKER: _service_worker(page),
        **page,
    }


def _page_files() -> Files:
    scripts = [path for path in files_under(ENGINE) if path.suffix == ".js" and path.name != SERVICE_WORKER]
    paths = [*scripts, *files_under(WEB / "studio"), WEB / "index.html"]
    files = {path.relative_to(WEB).as_posix(): path.read_bytes() for path in paths}
    page = files["index.html"].replace(b"</head>", FROM_DISK + b"</head>")
    return files | {"studio/backend.js": SPEAKER, "index.html": page}


def _service_worker(page: Files) -> bytes:
    files = {path: integrity_of(content) for path, content in page.items()}
    version = str(fingerprint(as_json(files))["sha256"])[:16]
    del files["index.html"]
    listing = {"version": version, "files": files | {"": ""}}  # the page has no digest, as some hosts add to it
    return (ENGINE / "site" / SERVICE_WORKER).read_bytes().replace(PAGE_SLOT, as_json(listing).rstrip())


def _runtime_files(on_progress: OnProgress) -> Files:
    """Compressed here, as many hosts compress no WASM, and some refuse a file of its size."""
    releases = json.loads((ENGINE / "runtime.json").read_bytes())
    files: Files = {}
    for name, release in releases.items():
        entries = {entry["path"]: entry for part in release["parts"].values() for entry in part.values()}
        contents = release_files(name, release["version"], release["integrity"], entries, on_progress)
        with ThreadPoolExecutor() as pool:
            packed = pool.map(partial(gzip.compress, compresslevel=6, mtime=0), contents.values())
        for path, content in zip(contents, packed, strict=True):
            # Not ".gz", which some hosts would have the browser unpack before its digest is checked.
            entries[path].update(fingerprint(content), path=f"{path}.gzipped", gzip=True)
            files[f"{name}/{path}.gzipped"] = content
    return files | {"engine/runtime.json": as_json(releases)}


def _notice(voice: Voice) -> bytes:
    releases = json.loads((ENGINE / "runtime.json").read_bytes())
    lines = [
        "This site makes synthetic speech. Its parts, and their licences:",
        "",
        f"voice/: the voice {voice.name} ({voice.license}). {voice.credit}".rstrip(),
        "engine/, studio/: avaz (Apache-2.0). The fonts' licence is studio/fonts/OFL.txt.",
        *(
            f"{name}/: {name} {each['version']} ({each['license']}), {each['source']}"
            for name, each in releases.items()
        ),
        "pyodide/ holds CPython (PSF-2.0), https://docs.python.org/3/license.html",
    ]
    return "\n".join([*lines, ""]).encode()
