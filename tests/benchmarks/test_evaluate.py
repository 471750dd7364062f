import json

import evaluate
from evaluation.cases import Remark
from evaluation.scoring import is_near, is_on_line, matched

from support.carts import BUG, shop
from support.messages_api import Answer, MessagesApi, text
from support.reviewers import claims, crew, finding, report, verdicts


def at(line, end_line=None):
    return Remark(path="a.py", line=line, end_line=end_line or line, text=f"{line}")


def test_each_set_has_its_own_rule_for_the_place():
    assert [is_near(at(10, 12), at(line)) for line in (8, 9, 13, 14)] == [False, True, True, False]
    assert [is_on_line(at(10), found) for found in (at(9), at(9, 11))] == [False, True]


def test_a_label_and_a_finding_each_count_once_and_no_match_is_wasted():
    assert len(matched([at(10), at(10, 11)], [at(10)], is_near)) == 1
    assert len(matched([at(11), at(9)], [at(10), at(12)], is_near)) == 2


def test_a_case_is_scored_with_the_verifier_without_it_and_for_the_baseline(
    repo, tmp_path, monkeypatch, capsys
):
    base, head = shop(repo)
    labels = [{"path": "shop/cart.py", "line": n, "end_line": n, "text": "Label"} for n in (5, 1)]
    case = {"id": "telling-name", "repo": str(repo), "base": base, "head": head, "title": "Tidy"}
    (tmp_path / "cases.json").write_text(json.dumps([case | {"labels": labels}]))
    reviewers = crew(
        code_reviewer=report(BUG),
        tester=report(finding("tests/test_cart.py", "# reviewed", "Imagined")),
        verifier=lambda request: verdicts(request, claims(request)[0]["title"] != "Imagined"),
    )

    def respond(request):
        question = request["messages"][0]["content"]
        if isinstance(question, str):
            return Answer(text("[0]" if "numbered pair" in question else "Nothing: []"))
        return reviewers(request)

    with MessagesApi(respond) as api:
        for name, value in api.environment.items():
            monkeypatch.setenv(name, value)
        evaluate.main([str(tmp_path / "cases.json"), "--work", str(tmp_path / "work")])

    table = capsys.readouterr().out
    assert "| diffcrew | 2 | 1 | 1 | 100.0% | 50.0% | 66.7% |" in table
    assert "without the verifier | 2 | 2 | 1 | 50.0% | 50.0% | 50.0% |" in table
    assert "| one plain request | 2 | 0 | 0 | 0.0% | 0.0% | 0.0% |" in table
    assert "telling-name" not in str(api.requests)
