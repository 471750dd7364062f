"""Parses in a process of its own: some text keeps a grammar busy for minutes, uninterruptibly."""

import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import ast_grep_py

from diffcrew.changes.languages import Language
from diffcrew.changes.outline import Outline, read_outline

CPU_SECONDS = 2.0  # for one file; the largest that we parse takes a tenth of that
MOST_STALLS = 3
_SERVE = f"import sys; sys.path += sys.argv[1:]; import {__name__} as parser; parser.serve()"


class Parser:
    """For one thread at a time. Its process starts on first use and ends with it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._stalls = 0

    def outline(self, lines: Sequence[str], language: Language) -> Outline | None:
        """None for a file that is past the limits or takes too long."""
        if not lines:
            return Outline((), ())
        if self._stalls == MOST_STALLS:
            return None
        process = self._process = self._process or self._start()
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump((lines, language), process.stdin)
            process.stdin.flush()
            outline: Outline | None = pickle.load(process.stdout)
        except (BrokenPipeError, EOFError):
            self._process, self._stalls = None, self._stalls + 1
            return None
        return outline

    def _start(self) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _SERVE, *_import_roots()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for us
        )
        weakref.finalize(self, _stop, process)
        return process


def serve() -> None:
    with suppress(EOFError):
        while True:
            lines, language = pickle.load(sys.stdin.buffer)
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # its signal ends the process
            pickle.dump(read_outline(lines, language), sys.stdout.buffer)
            sys.stdout.buffer.flush()


def _import_roots() -> list[str]:
    """Where this package and the grammars are, so that nothing else can be imported."""
    return [str(Path(__file__).parents[2]), str(Path(ast_grep_py.__file__).parents[1])]


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.communicate()
