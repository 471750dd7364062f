"""Scores diffcrew on labelled pull requests, beside one plain request to the same model.

    python benchmarks/evaluate.py cases.json --work /tmp/evaluation [--case ID]... [-- REVIEW FLAGS]

Takes ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL. What is in --work is not paid for again. Each
case's folder there gets a `result.md` with its hits, misses and unmatched findings.
"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from evaluation import plain
from evaluation.cases import Case, Remark, build, git, load_cases, obtain
from evaluation.scoring import Pair, Score, is_near, is_on_line, matched

from diffcrew.render.escape import one_line

Entry = tuple[list[Remark], float]  # findings, and their cost


def kept(file: Path, make: Callable[[], Any]) -> Any:
    if not file.exists():
        file.write_text(json.dumps(make(), indent=1), encoding="utf-8")
    return json.loads(file.read_bytes())


def review(repository: Path, model: str, flags: list[str]) -> dict[str, Any]:
    change = ["--base", "main", "--head", "change", "--model", model, "--format", "json"]
    command = [sys.executable, "-I", "-m", "diffcrew", "review", *change, *flags]
    done = subprocess.run(command, cwd=repository, capture_output=True, text=True)
    report = json.loads(done.stdout or "{}")
    if not report or report["gaps"]:
        raise SystemExit(
            f"The review in {repository} did not finish.\n{report.get('gaps', '')}{done.stderr}"
        )
    return report


def remarks(findings: list[dict[str, Any]]) -> list[Remark]:
    return [Remark(text=f"{each['title']}. {each['detail']}", **each) for each in findings]


def entries(case: Case, folder: Path, arguments: argparse.Namespace) -> dict[str, Entry]:
    repository, model = folder / "repository", arguments.model

    def ask_plainly() -> object:
        findings, cost = plain.baseline(
            case.title, git(repository, "diff", "main", "change"), model
        )
        return {"findings": [each.model_dump() for each in findings], "cost_usd": cost}

    with ThreadPoolExecutor() as pool:
        asked = pool.submit(kept, folder / "baseline.json", ask_plainly)
        report = kept(folder / "report.json", lambda: review(repository, model, arguments.flags))
    # A notice such as "no test changed" speaks of the change as a whole, not of a line.
    issues = [each for each in report["issues"] if not each["rule"] or each["severity"] != "low"]
    refuted = [each for each in report["dropped"] if each["line"]]
    cost = report["usage"]["cost_usd"]
    verifying = sum(a["cost_usd"] for a in report["usage"]["agents"] if a["name"] == "verifier")
    baseline = asked.result()
    return {
        "diffcrew": (remarks(issues), cost),
        "diffcrew, high and medium only": (
            remarks([i for i in issues if i["severity"] != "low"]),
            cost,
        ),
        "diffcrew, without the verifier": (remarks(issues + refuted), cost - verifying),
        "one plain request": (
            [Remark(**each) for each in baseline["findings"]],
            baseline["cost_usd"],
        ),
    }


def evaluate(case: Case, clone: Path, arguments: argparse.Namespace) -> dict[str, Score]:
    folder = arguments.work / case.id
    build(case, clone, folder / "repository")
    found = entries(case, folder, arguments)
    fits = is_on_line
    if case.has_all_labels:
        everything = {finding for findings, _ in found.values() for finding in findings}
        near = [(a, b) for a in case.labels for b in sorted(everything, key=str) if is_near(a, b)]
        verdicts = kept(folder / "judge.json", lambda: plain.judge(near, arguments.model))
        same = {pair for pair, verdict in zip(near, verdicts, strict=True) if verdict}
        fits = lambda label, finding: (label, finding) in same  # noqa: E731
    scores, story = {}, []
    for name, (findings, cost) in found.items():
        pairs = matched(case.labels, findings, fits)
        scores[name] = Score(len(case.labels), len(findings), len(pairs), cost)
        story += [f"# {name}", *account(case, findings, pairs), ""]
    (folder / "result.md").write_text("\n".join(story), encoding="utf-8")
    return scores


def account(case: Case, findings: list[Remark], pairs: list[Pair]) -> list[str]:
    used = {remark for pair in pairs for remark in pair}
    rows = [("hit", finding) for _, finding in pairs]
    rows += [("missed", label) for label in case.labels if label not in used]
    rows += [("unmatched", finding) for finding in findings if finding not in used]
    return [f"- {kind}: {r.path}:{r.line}-{r.end_line} {one_line(r.text)}" for kind, r in rows]


def table(cases: list[Case], results: list[dict[str, Score]]) -> str:
    totals: dict[tuple[str, bool, str], Score] = defaultdict(Score)
    for case, scores in zip(cases, results, strict=True):
        for name, score in scores.items():
            totals[case.source, case.has_all_labels, name] += score
    rows = [
        ["Set", "Reviewer", "Labels", "Findings", "Matched", "Precision", "Recall", "F1", "USD"],
        ["---"] * 9,
    ]
    for (source, has_all_labels, name), total in totals.items():
        counts = map(str, (total.labels, total.findings, total.matched))
        precision, f1 = (f"{x:.1%}" if has_all_labels else "" for x in (total.precision, total.f1))
        shares = [precision, f"{total.recall:.1%}", f1]
        rows.append([source, name, *counts, *shares, f"{total.cost_usd:.2f}"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(words: list[str]) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="where results are kept")
    parser.add_argument("--clones", type=Path, help="holds OWNER+NAME clones; default WORK/clones")
    parser.add_argument("--case", action="append", help="default: all")
    parser.add_argument("--model", default="claude-sonnet-5-6", help="reviews and judges")
    parser.add_argument("--jobs", type=int, default=4, help="cases at once")
    end = words.index("--") if "--" in words else len(words)
    arguments = parser.parse_args(words[:end], argparse.Namespace(flags=words[end + 1 :]))
    cases = [c for c in load_cases(arguments.cases) if c.id in (arguments.case or [c.id])]
    if unknown := set(arguments.case or ()) - {case.id for case in cases}:
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    clones = [obtain(case, arguments.clones or arguments.work / "clones") for case in cases]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(evaluate, cases, clones, [arguments] * len(cases)))
    print(table(cases, results))


if __name__ == "__main__":
    main(sys.argv[1:])
