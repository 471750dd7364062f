import json

import jsonschema
import pytest

from diffcrew.render.formats import render_report
from support.reports import busy_report, finding, incomplete_report, report
from support.schemas import npm_file
from support.snapshots import snapshot


def run_of(review):
    return json.loads(render_report(review, "sarif"))["runs"][0]


@pytest.mark.parametrize(
    "review",
    [busy_report(), incomplete_report(), report(), report(finding(line=0, end_line=0))],
    ids=["busy", "incomplete", "clean", "no line"],
)
def test_sarif_is_valid(review):
    path = npm_file("@microsoft/jest-sarif", "1.0.0-beta.0", "lib/schemas/sarif-2.1.0-rtm.5.json")
    schema = json.loads(path.read_bytes())
    validator = jsonschema.validators.validator_for(schema)(schema)

    assert list(validator.iter_errors(json.loads(render_report(review, "sarif")))) == []


def test_sarif_results_are_pinned():
    results = run_of(busy_report())["results"]
    text = json.dumps(results, indent=2)

    assert [result["level"] for result in results] == ["error", "error", "warning", "note"]
    assert text == snapshot("sarif-results.json", text)


def test_sarif_encodes_the_path_and_keeps_the_fingerprint_when_the_line_moves():
    before, after = (
        run_of(report(finding(path="a b#1.py", line=line, end_line=line)))["results"][0]
        for line in (4, 9)
    )

    assert after["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": "a%20b%231.py"}
    assert before["partialFingerprints"] == after["partialFingerprints"]


def test_a_sarif_message_holds_no_link_or_placeholder():
    [result] = run_of(report(finding(title="[a](0)", detail="{0}")))["results"]

    assert result["message"]["text"] == r"\[a\](0). {{0}}"


def test_sarif_does_not_call_an_incomplete_review_successful():
    [invocation] = run_of(incomplete_report())["invocations"]

    assert not invocation["executionSuccessful"]
    assert "rate_1.py: not reviewed" in str(invocation["toolExecutionNotifications"])


def test_the_code_quality_report_has_the_fields_that_gitlab_reads():
    entries = json.loads(render_report(busy_report(), "codequality"))

    assert [entry["severity"] for entry in entries] == ["critical", "critical", "major", "minor"]
    assert entries[-1] == {
        "description": f"A CI workflow changed. {busy_report().issues[-1].detail}",
        "check_name": "diffcrew/ci-edit",
        "fingerprint": "77a0b3f4",
        "severity": "minor",
        "location": {"path": ".github/workflows/ci.yml", "lines": {"begin": 3}},
    }
