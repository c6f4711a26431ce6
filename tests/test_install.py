"""The ways of installing that the README gives speak from outside the checkout."""

import os
import subprocess
import sys
import venv

import pytest
import soundfile

from tests.manual import ROOT, examples


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.timeout(900)
def test_a_wheel_and_a_git_install_speak_with_only_the_base_dependencies(tmp_path, program):
    program("git")
    venv.create(tmp_path / "env", with_pip=True)
    scripts = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(scripts / "pip", "wheel", "--no-deps", "-w", tmp_path, ROOT, env=env)

    for source in (next(tmp_path.glob("avaz-*.whl")), f"git+{ROOT.as_uri()}"):
        run(scripts / "pip", "install", "--no-compile", source, env=env)
        said = run(scripts / "avaz", "say", "Saat 14:30'da 1.250 TL.", "-o", "said.wav", cwd=tmp_path, env=env)
        assert "mini" in said.stderr  # offline, and no voice was chosen
        assert soundfile.info(tmp_path / "said.wav").duration > 2
        (tmp_path / "said.wav").unlink()
        assert "serve" in run(scripts / "avaz", "--help", env=env).stdout
        refused = subprocess.run([scripts / "avaz", "serve"], capture_output=True, text=True, env=env)
        assert 'pip install ".[serve]"' in refused.stderr and "Traceback" not in refused.stderr
        run(scripts / "pip", "uninstall", "-y", "avaz", env=env)


def test_ci_runs_the_readmes_test_command():
    assert examples("README.md", "sh")[1].strip() in (ROOT / ".ci/run").read_text()
