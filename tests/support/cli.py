"""Runs the `diffcrew` command inside the test's process, which spares importing the SDK anew."""

import contextlib
import io
import json
import os
import sys
from dataclasses import dataclass
from unittest import mock

from diffcrew.cli.main import run_command

COMMAND = [sys.executable, "-I", "-m", "diffcrew"]  # for tests that need a process


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def diffcrew(folder, *arguments, env=None, stdin=b""):
    out, err = io.StringIO(), io.StringIO()
    with (
        contextlib.chdir(folder),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        mock.patch.dict(os.environ, env or {}),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
    ):
        code = run_command([str(argument) for argument in arguments])
    return Result(code, out.getvalue(), err.getvalue())
