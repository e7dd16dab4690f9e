"""What a results page holds beyond its picture."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codabench_operator.console import results_page
from codabench_operator.views import page_text
from tests.support.seeding import seeded


@pytest.mark.parametrize(
    "page",
    [
        '<div id="plot"></div><script>Plotly.newPlot("plot", [{"text": ["J\\u00f6rg"]}])</script>',
        "<p>Dice</p><!-- Jörg -->",
        "<p hidden>Jörg</p>",
        '<p style="display: none">J&ouml;rg</p>',
        '<style>.a { font-size: 0 }</style><p class="a">Jörg</p>',
        '<td title="Jörg">0.9</td>',
        '<td data-case="Jörg">0.9</td>',
        "<svg><circle><title>Jörg</title></circle></svg>",
        "<details><summary>More</summary>Jörg</details>",
        "<template><p>Jörg</p></template>",
        '<input type="hidden" value="Jörg">',
        "<p onclick=\"show('Jörg')\">0.9</p>",
    ],
)
def test_a_hidden_name_marks_the_page_and_can_be_read(page):
    found = page_text.read(page)
    assert found.hidden
    assert "Jörg" in found.as_text()


def test_a_plain_page_is_not_marked():
    page = """<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>Results</title>
        <style>td { opacity: 0.8; font-size: 0.9em; justify-content: center }</style></head>
        <body><table border="1" class="dataframe"><tr><td>0.9</td></tr></table>
        <img alt="Dice" src="data:image/png;base64,AAAA"></body></html>"""
    assert page_text.read(page).hidden == set()


@pytest.mark.parametrize(
    "start", ['<meta charset="iso-8859-1">', "<meta content='text/html; charset=latin1'>"]
)
def test_a_page_is_read_in_the_encoding_that_it_names(start):
    assert "Größe" in page_text.decode(f"{start}<p>Größe</p>".encode("latin-1"))


def test_the_picture_keeps_the_bodys_colours_and_formulas():
    page = '<body bgcolor="#000" style="color: #fff" onload="x()"><math><mi>α</mi></math></body>'  # noqa: RUF001
    shown = results_page.render(page, [], lambda name, limit: None)
    assert '<body bgcolor="#000" style="color: #fff"><math><mi>' in shown


PIECES = [
    "<script>",
    "</script>",
    "<!--",
    "-->",
    "<svg>",
    "<title>",
    "<![",
    "<?",
    "<p a='",
    "&#",
    "\\ud800",
    ">",
]


@seeded
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map("".join))
def test_any_markup_is_read(page):
    assert page_text.read(page).as_text().encode()
