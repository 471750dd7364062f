"""The Action's step, in a process of its own as on a runner."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from support.messages_api import Stall


@pytest.fixture
def start(shop, hub, api):
    def start(**inputs):
        event = hub.event(shop.folder, "pull_request", hub.pull_event(shop.pull, "opened"))
        given = {f"INPUT_{name.upper()}": str(value) for name, value in inputs.items()}
        given["RUNNER_TEMP"] = str(shop.folder)
        return subprocess.Popen(
            [sys.executable, "-I", "-m", "diffcrew.cli.action_step"],
            cwd=shop.repo,
            env=os.environ | api.environment | event | given,
        )

    return start


def outputs(shop):
    return dict(row.split("=", 1) for row in (shop.folder / "OUTPUT").read_text().splitlines())


def test_the_step_succeeds_once_a_failing_check_is_posted(shop, start):
    assert start(args="--format json\n--output '../my report.json'").wait() == 0
    assert shop.verdict == "failure"
    assert (shop.folder / "my report.json").exists()


def test_the_step_gates_where_no_check_can_be_posted(shop, hub, start):
    hub.use_token("read-only")

    assert start().wait() != 0
    assert outputs(shop)["status"] == "fail"


def test_a_dry_run_posts_nothing(hub, start):
    assert start(args="--dry-run --no-model").wait() == 0
    assert not hub.writes


@pytest.mark.parametrize(
    "inputs",
    [{"args": "--fail-on 'high"}, {"args": "--no-such-option"}, {"shard": "1/2", "reports": "a"}],
)
def test_wrong_inputs_fail_the_step(hub, start, inputs):
    assert start(**inputs).wait() == 2
    assert not hub.calls


def test_a_missing_shard_fails_the_check(shop, start):
    assert start(shard="2/2", args="--no-model").wait() == 0
    assert shop.verdict is None

    assert start(reports=Path(outputs(shop)["report"]).parent).wait() == 0
    assert (shop.verdict, outputs(shop)["status"]) == ("failure", "incomplete")


def test_no_reports_post_no_check(shop, start):
    assert start(reports="never-made").wait() == 0
    assert (shop.verdict, outputs(shop)["status"]) == (None, "skipped")


def test_a_cancelled_step_fails_and_completes_its_check(shop, api, start):
    asked = threading.Event()
    api.respond = lambda request: asked.set() or Stall()
    step = start()
    assert asked.wait(60)

    step.send_signal(signal.SIGTERM)

    assert step.wait(60) == 128 + signal.SIGTERM
    assert shop.verdict == "failure"
