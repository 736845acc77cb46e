import re

import pytest

from triton_katas.errors import KatasError
from triton_katas.site import training_charts

OUTPUT = """a library's warning: ignore me
eager: 1000 tokens/s, 60.50 GiB, losses 12.000 10.500 9.000
<peer>: 2500 tokens/s, 26.00 GiB, losses 12.000 10.250 9.000
drop-ins: 2000 tokens/s, 25.00 GiB, losses 12.000 10.500 9.125
"""


def test_the_figures_are_the_printed_ones_and_a_loss_is_shown_as_one():
    html = training_charts.draw(training_charts.parse(OUTPUT), "H100")
    assert re.findall(r"<td>(.*?)</td>", html)[5:] == [
        *("&lt;peer&gt;", "2,500", "26.00", "9.000", "0.250"),
        *("drop-ins", "2,000", "25.00", "9.125", "0.125"),
    ]
    assert re.findall(r"<b>([\d.]+)×</b> <small>(.*?)</small>", html) == [
        ("2.00", "faster"),
        ("0.80", "takes 1.25× as long"),
    ]
    assert (
        '<line x1="51.00%" y1="56.50%" x2="98.00%" y2="88.00%"/>' in html
    )  # 10.5 to 9, of 9 to 13


@pytest.mark.parametrize("output", ["", OUTPUT.replace("9.125", "nan")])
def test_a_record_that_cannot_be_drawn_stops_the_build(output):
    with pytest.raises(KatasError, match="finite losses"):
        training_charts.parse(output)
