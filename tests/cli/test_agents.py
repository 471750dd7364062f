import json

import pytest
from click.testing import CliRunner

from diffcrew.cli.main import diffcrew
from support.repos import write

GOOD = "---\nname: sql\ndescription: Checks \x1b[31mSQL.\ntools: Read, Grep\ncolor: red\n---\nGo.\n"
BROKEN = "---\nname: lead\ndescription: Leads.\nmaxTurns: many\n---\nGo.\n"


@pytest.fixture(autouse=True)
def project(repo, monkeypatch):
    settings = "overrides:\n  sql: {model: haiku}\n"
    write(repo, {".claude/agents/sql.md": GOOD, ".diffcrew.yml": settings, "src/a.py": ""})
    monkeypatch.chdir(repo / "src")


def agents(*args):
    return CliRunner().invoke(diffcrew, ["agents", *args], catch_exceptions=False)


def test_list_reads_the_work_tree_and_says_when_it_leaves_a_file_out(repo):
    write(repo, {".claude/agents/lead.md": BROKEN})

    result = agents("list", "--format", "json")

    listed = {each["name"]: each for each in json.loads(result.stdout)}
    assert [listed["sql"][key] for key in ("scope", "model", "tools")] == [
        "project",
        "haiku",
        ["Read", "Grep"],
    ]
    assert listed["tester"]["scope"] == "built-in"
    assert "lead" not in listed
    assert "agents check" in result.stderr


def test_text_from_a_file_stays_text():
    for args in (["list"], ["show", "sql"]):
        assert r"Checks \x1b[31mSQL." in agents(*args).stdout


def test_show_gives_the_fields_and_the_prompt():
    assert agents("show", "sql").stdout.endswith("model: haiku\ntools: Read, Grep\n\nGo.\n")
    assert json.loads(agents("show", "sql", "--format", "json").stdout)["prompt"] == "Go."


def test_check_passes_with_warnings_and_fails_on_errors_with_file_and_line(repo):
    passed = agents("check")
    write(repo, {".claude/agents/lead.md": BROKEN})
    failed = agents("check")

    assert (passed.exit_code, failed.exit_code) == (0, 1)
    assert passed.stdout.endswith("1 file, 0 errors, 1 warning.\n")
    assert ".claude/agents/lead.md:4: error: `maxTurns`" in failed.stdout


def test_check_of_paths_reports_on_those_alone(repo):
    write(repo, {".claude/agents/lead.md": BROKEN, ".claude/agents/README.md": "# Agents"})

    files = agents("check", "../.claude/agents/sql.md", "../.claude/agents/README.md")
    folder = json.loads(agents("check", "--format", "json", "../.claude").stdout)

    assert (files.exit_code, files.stdout.splitlines()[-1]) == (0, "1 file, 0 errors, 1 warning.")
    assert (folder["files"], folder["errors"], folder["problems"][0]["line"]) == (2, 1, 4)
    assert agents("check", "missing.md").exit_code == 2


def test_check_finds_a_mistyped_name_in_the_settings(repo):
    write(repo, {".diffcrew.yml": "agents: [sqll]\n"})

    result = agents("check")

    assert result.exit_code == 1
    assert "Did you mean `sql`?" in result.stdout
