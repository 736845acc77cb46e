"""The list of a problem's cases explains its own words."""

from typing import get_args

from triton_katas import catalog
from triton_katas.site import judging
from triton_katas.spec.inputs import Layout


def test_every_layout_has_a_meaning():
    assert {"contiguous", *judging.LAYOUTS} == set(get_args(Layout))


def test_a_page_explains_only_the_layouts_that_its_cases_use():
    assert "A tensor marked" not in judging.section(catalog.find("iota"))
    page = judging.section(catalog.find("transpose"))
    assert "*far* has a stride" in page and "*offset*" not in page


def test_the_layout_of_an_incoming_gradient_is_explained():
    assert "*broadcast* has a stride of 0" in judging.section(catalog.find("swiglu"))
