"""A stand-in for `docker run`: diffcrew in the mounted folder, with the forwarded variables."""

import argparse
import os
import re
import sys
from pathlib import Path

DOCKERFILE = (Path(__file__).parents[2] / "Dockerfile").read_text("utf-8")
# So that a recipe that forgets a variable still reaches nothing beyond this machine.
NOWHERE = dict.fromkeys(
    ("ANTHROPIC_BASE_URL", "GITHUB_API_URL", "DIFFCREW_OSV_URL"), "http://127.0.0.1:9"
)


def run():
    parser = argparse.ArgumentParser()
    for flag in ("--rm", "--init"):
        parser.add_argument(flag, action="store_true")
    for option in ("-v", "-e"):
        parser.add_argument(option, action="append", default=[])
    parser.add_argument("image")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args(sys.argv[2:])
    mounts = {inside: outside for outside, inside, *_ in (each.split(":") for each in given.v)}
    built_in = re.findall(r"(\w+)=(\S+)", re.search(r"(?m)^ENV (.*\\\n)*.*", DOCKERFILE)[0])
    environment = NOWHERE | {name: os.environ[name] for name in ("PATH", "HOME")}
    environment |= {name: mounts[path] for name, path in built_in if path in mounts}
    for name, has_value, value in (each.partition("=") for each in given.e):
        if has_value or name in os.environ:
            environment[name] = value if has_value else os.environ[name]
    os.chdir(mounts[re.search(r"(?m)^WORKDIR (.*)", DOCKERFILE)[1]])
    command = [sys.executable, "-I", "-m", "diffcrew", *given.arguments]
    os.execve(sys.executable, command, environment)


if __name__ == "__main__":
    run()
