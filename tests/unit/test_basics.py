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
from codabench_operator.service.logs import without_urls
from tests.support.seeding import seeded

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
objects = st.recursive(
    st.just({}), lambda inner: st.dictionaries(st.sampled_from("abc"), inner | st.integers(0, 2))
)


def test_the_operator_folder_does_not_shadow_the_standard_library():
    assert not (ROOT / "operator/__init__.py").exists()


def test_the_chart_and_the_package_have_one_version():
    chart = yaml.safe_load((ROOT / "helm/codabench-operator/Chart.yaml").read_text())
    package = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert chart["version"] == chart["appVersion"] == package["version"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)}" not in readme] == []


def test_the_map_of_the_code_names_what_exists():
    code = ROOT / "operator/codabench_operator"
    text = (ROOT / "docs/develop/architecture.md").read_text().partition("## Map of the code")[2]
    assert [path for path in re.findall(r"`([\w/]+\.py)`", text) if not (code / path).exists()] == []
    parts = [path for path in code.glob("[a-z]*") if path.name != "py.typed"]
    assert [path.stem for path in parts if f"`{path.stem}`" not in text] == []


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


def test_no_service_has_a_text_that_would_show_a_participant_a_command():
    code = ROOT / "operator/codabench_operator"
    for part in ("controller", "bridge", "messages", "rules", "formats"):
        for path in (code / part).rglob("*.py"):
            assert not re.search(r"kubectl (?!logs`)", path.read_text()), path
