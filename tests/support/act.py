"""Runs a workflow under act, on this machine, with this project as its Action."""

import json
import os
import re
import subprocess

from support.fake_github import TOKEN
from support.manual import copy_of_project
from support.messages_api import KEY

# In place of the real ones, which would have to be fetched from GitHub.
STAND_INS = {
    "actions/upload-artifact": 'mkdir -p "$STORE/$NAME"; [ -f "$PLACE" ] || PLACE=$PLACE/.;'
    ' cp -R "$PLACE" "$STORE/$NAME"',
    "actions/download-artifact": 'mkdir -p "$STORE" && cp -R "$STORE/$NAME" "$PLACE"',
    "actions/setup-python": "true",
}
INPUTS = ("name", "path", "pattern", "overwrite", "retention-days", "python-version")
RUNNERS = ("ubuntu-latest", "ubuntu-24.04", "ubuntu-24.04-arm", "macos-latest")


def act(folder, checkout, workflow, event, payload, hub, api):
    """The log of a review that succeeded."""
    variables = {
        "GITHUB_REPOSITORY": "o/r",
        "GITHUB_SERVER_URL": hub.host,
        "GITHUB_API_URL": hub.url,
        "GITHUB_GRAPHQL_URL": f"{hub.url}/graphql",
        "ANTHROPIC_BASE_URL": api.url,
        "DIFFCREW_OSV_URL": os.environ["DIFFCREW_OSV_URL"],
    }
    done = run_workflow(folder, checkout, workflow, event, payload, variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_workflow(folder, checkout, workflow, event, payload, variables):
    """`folder` is for scratch."""
    folder.mkdir()
    (folder / "workflow.yml").write_text(workflow)
    (folder / "event.json").write_text(json.dumps(payload))
    called = [(checkout / each).read_text() for each in re.findall(r"uses: (\S+\.yml)", workflow)]
    command = [
        *("act", event, "--workflows", folder / "workflow.yml"),
        *("--eventpath", folder / "event.json"),
        *(f"--platform={runner}=-self-hosted" for runner in RUNNERS),
        *("--no-cache-server", "--artifact-server-addr=127.0.0.1", "--container-daemon-socket=-"),
        *(f"--secret=GITHUB_TOKEN={TOKEN}", f"--secret=ANTHROPIC_API_KEY={KEY}"),
        *(f"--env={name}={value}" for name, value in variables.items()),
        f"--env=STORE={folder / 'artifacts'}",
        *_local_actions(folder, "\n".join([workflow, *called])),
    ]
    environment = os.environ | {"ACT_DISABLE_VERSION_CHECK": "1"}
    return subprocess.run(
        command, cwd=checkout, env=environment, capture_output=True, text=True, timeout=400
    )


def _local_actions(folder, workflow):
    for name, commit in set(re.findall(r"uses: (\S+)@(\w+)", workflow)):
        if name in STAND_INS:
            _write_stand_in(folder / name, STAND_INS[name])
        elif name == "OWNER/diffcrew":
            copy_of_project(folder / name)
        else:
            assert name == "actions/checkout", (
                "act copies the checkout itself, and fetches the rest"
            )
            continue
        yield f"--local-repository={name}@{commit}={folder / name}"


def _write_stand_in(folder, script):
    variables = {"NAME": "${{ inputs.name }}", "PLACE": "${{ inputs.path }}"}
    action = {
        "name": folder.name,
        "description": "A stand-in.",
        "inputs": {name: {"description": name} for name in INPUTS},
        "runs": {
            "using": "composite",
            "steps": [{"shell": "bash", "env": variables, "run": script}],
        },
    }
    folder.mkdir(parents=True)
    (folder / "action.yml").write_text(json.dumps(action))
