"""The manual's examples run, its links lead somewhere, and its generated parts are fresh.

tests/ship runs the workflows and the recipes for other CI.
"""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from diffcrew.core.settings import Settings
from support import reviewers
from support.carts import BUG, shop
from support.cli import diffcrew
from support.fake_github import FakeGitHub
from support.messages_api import KEY, Answer, MessagesApi, text
from support.repos import commit, git, write

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FILES = {"src/app.py": "x = 1\n", ".env": "DEBUG=1\n"}


def examples(language, is_wanted):
    return [
        pytest.param(code, id=f"{page.name}-{index}")
        for page in PAGES
        for index, code in enumerate(
            re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
        )
        if is_wanted(code)
    ]


def respond(request):
    tools = {tool["name"] for tool in request.get("tools", ())}
    if tools.isdisjoint({"Report", "Verdict"}):
        return Answer(text("Done."))
    return reviewers.crew(code_reviewer=reviewers.report(BUG | {"severity": "medium"}))(request)


@pytest.mark.skipif(not shutil.which("jq") and "CI" not in os.environ, reason="needs jq")
@pytest.mark.parametrize("code", examples("sh", lambda code: re.search(r"(?m)^diffcrew ", code)))
def test_a_shell_example_runs(repo, code):
    shop(repo, before=FILES)
    with MessagesApi(respond) as api, FakeGitHub(repo) as hub:
        for _ in range(7):
            pull = hub.open_pull() if len(hub.pulls) == 6 else hub.open_pull("main", state="closed")
        env = api.environment | hub.environment
        for n in (1, 2) if "shard-*" in code else ():
            shard = (f"--shard={n}/2", "--format=json", f"--output=shard-{n}.json")
            diffcrew(repo, "review", f"--pr={pull.number}", *shard, env=env)
        script = code.replace("https://gateway.example.com", api.url).replace("=...", f"={KEY}")
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=repo,
            env=os.environ | env | {"PATH": path},
            capture_output=True,
            text=True,
        )

    assert done.returncode == 0, done.stdout + done.stderr


def is_settings(code):
    return not {"jobs", "hooks", "steps", "version", "review"} & set(yaml.safe_load(code))


@pytest.mark.parametrize("code", examples("yaml", is_settings))
def test_a_settings_example_loads_and_fits_the_schema(repo, code):
    agent = "---\nname: sql-reviewer\ndescription: Checks SQL.\n---\nCheck SQL.\n"
    shop(repo, before={".diffcrew.yml": code, ".claude/agents/sql.md": agent})

    assert diffcrew(repo, "plan").code == 0
    jsonschema.validate(yaml.safe_load(code), Settings.model_json_schema())


@pytest.mark.parametrize("code", examples("markdown", lambda code: code.startswith("---")))
def test_an_agent_example_passes_its_check(repo, code):
    commit(repo, {".claude/agents/example.md": code})

    result = diffcrew(repo, "agents", "check")

    assert (result.code, "warning:" in result.out) == (0, False), result.out


def test_the_readmes_workflow_is_the_one_that_init_writes():
    shipped = (ROOT / "src/diffcrew/cli/templates/workflow.yml").read_text()

    assert f"```yaml\n{shipped}```" in (ROOT / "README.md").read_text()


def test_the_readmes_first_command_and_uvx_work_in_a_fresh_clone(repo):
    tracked = git(ROOT, "ls-files", "-z").split("\0")
    commit(repo, {name: (ROOT / name).read_bytes() for name in tracked if (ROOT / name).is_file()})
    write(repo, {"src/diffcrew/example.py": "x = 1\n"})
    commit(repo, {})
    readme = (ROOT / "README.md").read_text()
    commands = [re.search(rf"(?m)^{start} .*", readme)[0] for start in ("python3", "uvx")]

    done = subprocess.run(" && ".join(commands), shell=True, cwd=repo, capture_output=True)

    assert done.returncode == 0, done.stderr.decode()
    assert done.stdout.count(b"src/diffcrew/example.py") >= 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_manual_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
    for file, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)(.+?)\)", prose)
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_generated_pages_are_fresh():
    pages = runpy.run_path(str(ROOT / "scripts/write_reference.py"))["pages"]()

    stale = [path.name for path, wanted in pages.items() if path.read_text() != wanted]
    assert stale == [], "Run scripts/write_reference.py"
