import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from avaz.atomic import atomic_path, check_writable
from avaz.errors import InputError

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def write(path, text):
    check_writable(path)
    with atomic_path(path) as temporary:
        temporary.write_text(text)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, SystemExit, OSError])
def test_a_failure_leaves_the_older_file_and_nothing_else(tmp_path, failure):
    write(tmp_path / "a", "older")
    with pytest.raises(failure), atomic_path(tmp_path / "a") as temporary:
        temporary.write_text("newer")
        raise failure
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]


@posix_only
def test_a_new_file_follows_the_umask_and_a_replaced_one_keeps_its_mode(tmp_path):
    (tmp_path / "plain").touch()
    write(tmp_path / "a", "older")
    assert (tmp_path / "a").stat().st_mode == (tmp_path / "plain").stat().st_mode
    (tmp_path / "a").chmod(0o640)
    write(tmp_path / "a", "newer")
    assert stat.S_IMODE((tmp_path / "a").stat().st_mode) == 0o640


@posix_only
def test_a_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to("real")
    for text in ("dangling", "existing"):
        write(tmp_path / "link", text)
        assert (tmp_path / "link").is_symlink()
        assert (tmp_path / "real").read_text() == text


@posix_only
def test_pipes_and_devices_are_written_in_place(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        reading = pool.submit((tmp_path / "pipe").read_text)
        write(tmp_path / "pipe", "through")
        assert reading.result() == "through"
    assert (tmp_path / "pipe").is_fifo()
    with atomic_path(os.devnull) as path:
        assert path == Path(os.devnull)


@posix_only
def test_the_longest_name_fits(tmp_path):
    write(tmp_path / ("ş" * 127), "text")
    assert [path.name for path in tmp_path.iterdir()] == ["ş" * 127]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing/a", "folder doesn't exist"),
        ("file/a", "folder doesn't exist"),
        (".", "a folder"),
        ("new/", "a folder"),
    ],
)
def test_hopeless_paths_are_refused(tmp_path, name, cause):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=cause):
        check_writable(f"{tmp_path}/{name}")


def test_an_error_names_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError) as caught, atomic_path(tmp_path / "missing" / "a"):
        pass
    assert caught.value.filename == str(tmp_path / "missing" / "a")
