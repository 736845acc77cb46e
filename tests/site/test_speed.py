import re

from triton_katas.site import speed, speed_charts, speed_summary


def words(html):
    return " ".join(re.sub(r"<[^>]+>", " ", html).split())


def test_a_loss_is_said_as_plainly_as_a_win(problem, store, result):
    store(result(ours=20, eager=40, compiled=10), result("large", ours=10, eager=80))
    shown = words(speed.section(problem))
    assert "slower than the fastest peer , compiled: 0.50× its speed, and 50% of the" in shown
    assert "faster on 1, slower on 1" in shown
    assert "Geometric mean 4.00× of eager 2.00× faster" in shown
    assert "Test GPU, torch 2.0, Triton 3.0, 2000-01-02" in shown
    assert "utdated" not in shown


def test_half_and_double_are_bars_of_one_length_on_either_side():
    bars = [speed_charts.Bar("loss", 0.5), speed_charts.Bar("win", 2), speed_charts.Bar("", 4)]
    chart = speed_charts.around_one({"": bars}, "")
    assert re.findall(r"left:(\d+).0%;width:(\d+).0%", chart) == [
        ("25", "25"),
        ("50", "25"),
        ("50", "50"),
    ]


def test_no_record_shows_no_figure(problem):
    assert "Not timed" in speed.section(problem)
    for part in (speed_summary.overview, speed_summary.ladder, speed_summary.means):
        assert words(part()) == "No timings are recorded."


def test_outdated_is_shown_wherever_its_figures_are(problem, store, result):
    store(result(speed_summary.LADDER_WORKLOAD, ours=20, eager=10), current=False)
    parts = [speed_summary.overview(), speed_summary.ladder(), speed_summary.means()]
    for html in [speed.section(problem), *parts]:
        assert "0.50×" in words(html)
        assert "outdated" in words(html).lower()


def test_a_failed_case_is_shown_wherever_its_figures_are(problem, store, result):
    store(result(speed_summary.LADDER_WORKLOAD, ours=20, eager=10), passed=False)
    parts = [speed_summary.overview(), speed_summary.ladder(), speed_summary.means()]
    assert all("not verified" in words(html).lower() for html in [speed.section(problem), *parts])


def test_who_was_not_timed_is_said_and_stays_text(problem, store, result):
    store(
        result("<i>w</i>", "<u>", ours=20, eager="failed"),
        result("x", "<u>", ours="wrong", eager="failed"),
        gpu="<script>",
    )
    html = speed.section(problem)
    assert "On 2 workloads, eager failed: &lt;b&gt;why" in html
    assert "On x, ours gave a wrong result" in html
    everything = html + speed_summary.overview() + speed_summary.means()
    assert not re.search("<script>|<i>w|<u>|<b>why", everything)


def test_a_current_record_comes_before_another_gpus_old_one(problem, store, result):
    store(result(ours=20, eager=10), gpu="A", current=False)
    store(result(ours=10, eager=30), gpu="B")
    first, folded = speed.section(problem).split("<summary>On the A")
    assert "3.00×" in first
    assert "Outdated" in folded
    assert "Outdated" not in first


def test_the_overview_does_not_hide_a_loss_behind_the_first_workload(store, result):
    store(result(ours=10, eager=20), result("short rows", ours=40, eager=10))
    assert "down to 0.25× elsewhere 2.00× faster" in words(speed_summary.overview())


def test_every_shape_has_a_bar_and_the_losses_are_counted(problem, store, result):
    store(result("a win", ours=50, eager=100), result("a loss", ours=200, eager=100))
    html = speed.every_shape()
    assert "matmul: slower on 1 of 2" in html
    assert html.count("k-chart__label") == 2
    assert "takes 2.00× as long" in html
