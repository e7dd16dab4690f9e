import re
import tomllib
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.api import names
from codabench_operator.kube.client import merge_patch
from codabench_operator.quantities import amount
from codabench_operator.reasons import Reason, Wait
from codabench_operator.service.logs import without_urls
from tests.support.seeding import seeded

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
objects = st.recursive(
    st.just({}), lambda inner: st.dictionaries(st.sampled_from("abc"), inner | st.integers(0, 2))
)


def test_the_operator_folder_does_not_shadow_the_standard_library():
    assert not (ROOT / "operator/__init__.py").exists()


def test_the_chart_and_the_package_have_one_version():
    chart = yaml.safe_load((ROOT / "helm/codabench-operator/Chart.yaml").read_text())
    package = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert chart["version"] == chart["appVersion"] == package["version"]


def test_the_manual_explains_every_reason():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    assert sorted(listed) == sorted([*Reason, *Wait])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@seeded
@given(st.from_regex(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?", fullmatch=True), st.integers(1, 99))
def test_a_childs_name_fits_a_label_and_differs_for_each_parent(name, number):
    child = names.child(name, "ingestion", number)
    assert re.fullmatch(r"[a-z0-9][-a-z0-9]{0,61}[a-z0-9]", child)
    assert child != names.child(name[:-1] + ("a" if name[-1] != "a" else "b"), "ingestion", number)


@seeded
@given(objects, objects)
def test_a_merge_patch_turns_the_old_into_the_new(old, new):
    def apply(target, patch):
        if not isinstance(patch, dict):
            return patch
        target = target if isinstance(target, dict) else {}
        kept = {key: value for key, value in target.items() if key not in patch}
        return kept | {
            key: apply(target.get(key), value) for key, value in patch.items() if value is not None
        }

    assert apply(old, merge_patch(old, new)) == new


@pytest.mark.parametrize(
    ("text", "value"), [("1Ki", 1024), ("1.5G", 1.5e9), ("500m", 0.5), ("2e3", 2000), (7, 7)]
)
def test_quantities(text, value):
    assert amount(text) == value


def test_logs_keep_only_a_urls_host():
    text = "at amqp://user:pass@broker:5672/vhost and 'https://store/key?Signature=x'."
    assert without_urls(text) == "at amqp://broker:5672 and 'https://store'."
