"""The commands of docs/other-ci.md, in a clone that lacks the base, behind a company's own CA.

They run in the real image where it can be built, and elsewhere through an imitation of it.
"""

import json
import os
import shlex
import subprocess

import pytest
import yaml

from support import fake_github, fake_gitlab
from support.company_host import CompanyHost
from support.docker import path_with_docker
from support.image import BUILD, RUN
from support.manual import examples, steps_of_our_ci
from support.messages_api import KEY
from support.repos import git
from support.shop import Shop

pytestmark = pytest.mark.xdist_group("image")
PAGE = "docs/other-ci.md"
CA_MOUNT, CA_VARIABLES = examples(PAGE, "A company's own CA")


def recipe(name):
    (text,) = examples(PAGE, name)
    if name == "Jenkins":
        return text.split("'''")[1]
    if name == "CircleCI":
        return yaml.safe_load(text)["jobs"]["review"]["steps"][1]["run"]
    if name == "Buildkite":
        return yaml.safe_load(text)["steps"][0]["command"].replace("$$", "$")
    return text


@pytest.fixture
def path(tmp_path, store):
    return path_with_docker(tmp_path, store)


@pytest.fixture
def run_job(path):
    def run_job(shop, host, script, origin, variables):
        checkout = shop.folder / "checkout"
        git(shop.folder, "clone", "--quiet", "--depth=1", shop.repo.as_uri(), "checkout")
        git(checkout, "remote", "set-url", "origin", origin)
        environment = {
            "PATH": path,
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": host.url,
            "CA_BUNDLE": str(host.ca_file),
        }
        return subprocess.run(
            ["sh", "-ec", script.replace("ghcr.io/OWNER/diffcrew:0.1.0", "diffcrew")],
            cwd=checkout,
            env=os.environ | environment | variables,
            capture_output=True,
            text=True,
        )

    return run_job


def test_the_image_is_built_as_in_our_ci_and_reviews_a_mounted_clone(shop, path):
    environment = os.environ | {"PATH": path}

    job = subprocess.run(RUN, shell=True, cwd=shop.repo, env=environment, capture_output=True)

    assert BUILD.partition("#")[0].strip() in steps_of_our_ci()
    assert (job.returncode, b"cart.py" in job.stdout) == (0, True), job.stderr


@pytest.mark.parametrize("ci", ["Jenkins", "CircleCI", "Buildkite", "Anywhere else"])
def test_a_recipe_reviews_and_posts_on_github(repo, tmp_path, api, run_job, ci):
    with (
        fake_github.FakeGitHub(repo, "personal", enterprise=True) as hub,
        CompanyHost(hub, api, fake_github.TOKEN, tmp_path) as host,
    ):
        shop, home = Shop(hub, tmp_path), f"{host.url}/o/r"
        variables = {
            "Jenkins": {"JENKINS_URL": host.url, "CHANGE_URL": f"{home}/pull/1"},
            "CircleCI": {"CIRCLECI": "true", "CIRCLE_PULL_REQUEST": f"{home}/pull/1"},
            "Buildkite": {"BUILDKITE_PULL_REQUEST": "1", "BUILDKITE_REPO": f"{home}.git"},
            "Anywhere else": {"REPOSITORY": "o/r", "PULL_REQUEST": "1"},
        }[ci] | {"GITHUB_API_URL": f"{host.url}/api/v3", "GITHUB_TOKEN": fake_github.TOKEN}
        script = recipe(ci).replace("docker run", f"docker run {CA_MOUNT.strip()}")
        origin = "/out/of/reach" if ci in ("CircleCI", "Buildkite") else home

        job = run_job(shop, host, script, origin, variables)

    assert job.returncode == 1, job.stderr
    assert (len(shop.pull.comments), len(shop.pull.threads), shop.verdict) == (1, 1, "failure")


def test_the_gitlab_recipe_posts_and_leaves_the_code_quality_report(repo, tmp_path, api, run_job):
    job = yaml.safe_load(recipe("GitLab CI"))["review"]
    with (
        fake_gitlab.FakeGitLab(repo) as lab,
        CompanyHost(lab, api, "job-token", tmp_path) as host,
    ):
        shop = Shop(lab, tmp_path)
        variables = lab.pipeline(shop.pull) | {"CI_API_V4_URL": f"{host.url}/api/v4"}
        origin = host.url.replace("//", "//gitlab-ci-token:job-token@") + "/o/r.git"

        # As GitLab's runner does: a checkout that anyone may write, and a shell in the image.
        names = [*variables, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "CA_BUNDLE"]
        script = (
            'chmod a+w .; docker run -v "$PWD:/repo" -v "$CA_BUNDLE:$CA_BUNDLE:ro"'
            f" -e {' -e '.join(names)} --entrypoint={''.join(job['image']['entrypoint'])}"
            f" {job['image']['name']} sh -ec {shlex.quote(CA_VARIABLES + job['script'][0])}"
        )

        done = run_job(shop, host, script, origin, variables)

    assert done.returncode == 1, done.stderr
    assert (len(shop.pull.comments), len(shop.pull.threads), shop.verdict) == (1, 1, "failed")
    report = tmp_path / "checkout" / job["artifacts"]["reports"]["codequality"]
    assert "Discount applied twice" in json.loads(report.read_text())[0]["description"]


def test_without_the_company_ca_the_token_is_not_sent(shop, hub, api, run_job):
    with CompanyHost(hub, api, fake_github.TOKEN, shop.folder) as host:
        variables = {"GITHUB_API_URL": host.url, "GITHUB_TOKEN": fake_github.TOKEN}
        variables["CHANGE_URL"] = f"{host.url}/o/r/pull/1"

        job = run_job(shop, host, recipe("Jenkins"), f"{host.url}/o/r", variables)

    assert (job.returncode, hub.calls) == (3, [])
    assert "certificate" in job.stderr
