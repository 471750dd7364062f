"""The project's image, built from the Dockerfile without a registry or an engine."""

import functools
import os
import re
import shutil
import subprocess
import sys

from support.docker import DOCKERFILE, ask_buildah, path_with_docker
from support.manual import ROOT, examples

BASE = "docker.io/library/" + re.search(r"(?m)^ARG BASE=(.*)", DOCKERFILE)[1]
BUILD, RUN = examples("docs/other-ci.md", "The image")[0].splitlines()


@functools.cache
def can_build():
    if sys.platform != "linux" or os.geteuid() != 0:
        return False
    if not all(map(shutil.which, ("buildah", "mmdebstrap"))):
        return False
    # Root in a container is usually not allowed this.
    return not subprocess.run(["unshare", "--mount", "--net", "true"]).returncode


def make_debian(archive):
    """A small Debian with Python. sudo and sysctl are for the manual's set-up of a runner."""
    unread = (f"--dpkgopt=path-exclude=/usr/share/{each}/*" for each in ("doc", "locale", "man"))
    command = [
        *("mmdebstrap", "--variant=apt", *unread),
        "--include=python3,python3-venv,ca-certificates,sudo,procps",
        # Only the main suite: the lists of the others expire in a mirror that lags.
        '--setup-hook=sed -i 1!d "$1/etc/apt/sources.list"',
        *("bookworm", archive),
    ]
    subprocess.run(command, check=True, timeout=400)


def build_image(folder, debian):
    """Runs the manual's `docker build`, with that Debian under the name of the base."""
    container = ask_buildah(folder, "from", "scratch")
    ask_buildah(folder, "add", "--quiet", container, debian, "/")
    ask_buildah(folder, "commit", "--quiet", "--rm", container, BASE)
    environment = os.environ | {"PATH": path_with_docker(folder, store=folder)}
    subprocess.run(BUILD, shell=True, cwd=ROOT, env=environment, check=True, timeout=400)
