import html
import re

from hypothesis import given
from hypothesis import strategies as st

from tripmix import open_release
from tripmix.report.markdown import Section, bullets, table
from tripmix.report.page import render_page

MARKUP = [
    "<script>",
    "|",
    "`",
    "\\",
    "*",
    "[a](b)",
    "![a](b)",
    "&amp;",
    "\n",
    "#",
    "東尋坊",
    "x",
    "_",
    "~~",
    "http://a.b",
    "- ",
    "1. ",
]


@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=6).map("".join))
def test_a_name_stays_text_in_a_table(name):
    page = render_page(
        "Title", [Section("key", "Title", "", [table(["File", "Rows"], [(name, 1)])])]
    )
    cell, _ = re.findall("<td[^>]*>(.*?)</td>", page)
    assert "<" not in cell
    assert html.unescape(cell) == " ".join(name.split())


@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=4).map("".join).filter(str.strip))
def test_a_name_stays_text_in_a_list(name):
    page = render_page("Title", [Section("key", "Title", "", [bullets([name])])])
    (item,) = re.findall("<li>([^<]*)</li>", page)
    assert html.unescape(item) == " ".join(name.split())


def test_the_page_is_self_contained_and_names_no_person(published):
    page = (open_release(published).path / "report.html").read_text("utf-8")
    assert set(re.findall(r'(?:src|href)="([^;"]*)', page)) == {"data:image/svg+xml"}
    assert not re.search(r"tourist-\d|visitor-\d", page)
