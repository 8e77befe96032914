"""What a story says and draws of one lane, whose readings are known."""

import re
from datetime import date, timedelta

import pytest

from flapcast.publish import wording
from flapcast.publish.report.alarms import worst_alarms
from flapcast.publish.report.link_charts import draw_story
from flapcast.publish.report.svg import page_style
from flapcast.publish.series import series_of
from flapcast.publish.story import Story

AS_OF = date(2026, 3, 31)
LEVELS = {"ber": 2.4e-4, "rx_dbm": -5.9, "tx_dbm": -2.9, "bias_rise_pct": 20, "temperature_c": 70}
UNREAD = dict.fromkeys(("ber", "rx_dbm", "tx_dbm", "bias_ma", "temperature_c", "swap_day"))


def lane(number, **columns):
    """Daily readings that end on the day before AS_OF."""
    days = list(zip(*columns.values(), strict=True))
    return [
        UNREAD
        | {"side": "a", "lane": number, "day": AS_OF - timedelta(len(days) - n)}
        | dict(zip(columns, values, strict=True))
        for n, values in enumerate(days)
    ]


def story_of(readings, ber_forecasts=()):
    link = {"a_device": "leaf1", "a_port": "swp1", "z_device": None}
    since, until = AS_OF - timedelta(30), AS_OF - timedelta(1)
    return Story(link, since, until, AS_OF, readings, [], ber_forecasts, [], [], [], [], [], [])


def drawn(story, colour):
    """The points of each line of this colour. Heights count from the top."""
    with page_style():
        [chart] = draw_story(story, LEVELS)
    paths = re.findall(rf'<path d="([^"]+)" style="[^"]*stroke: var\(--{colour}\)', chart.svg)
    return [[tuple(map(float, p)) for p in re.findall(r"([\d.]+) ([\d.]+)", d)] for d in paths]


def test_a_lane_beyond_its_threshold_comes_before_one_that_fell_further():
    falling, low = lane(1, rx_dbm=[1] * 9 + [-4]), lane(2, rx_dbm=[-6] * 10)
    [alarm] = worst_alarms(story_of(falling + low), LEVELS)
    assert (alarm.series.lane, alarm.exceeded) == (2, True)
    [alarm] = worst_alarms(story_of(falling + lane(2, rx_dbm=[-5] * 10)), LEVELS)
    assert (alarm.series.lane, alarm.series.before, alarm.exceeded) == (1, 1, False)


def test_a_new_module_s_bias_is_no_rise():
    [series] = series_of(lane(1, bias_ma=[40, 40, 90, 90], swap_day=[None, None, AS_OF, AS_OF]), [])
    assert list(series.values.values()) == [0, 0, 0, 0]


def test_bias_rise_ends_at_the_forecast_s_figure():
    forecast = {"side": "a", "lane": 1, "bias_rise_pct": 20}
    [series] = series_of(lane(1, bias_ma=[55, 60]), [forecast])
    assert list(series.values.values()) == pytest.approx([10, 20])


def test_the_forecast_runs_from_the_last_reading_to_the_limit_on_its_day():
    days = {"days_to_limit": 10, "days_to_limit_low": 5, "days_to_limit_high": None}
    story = story_of(lane(1, ber=[1e-9, 1e-7]), [{"side": "a", "lane": 1, **days}])
    (before, last), forecast = drawn(story, "lane1")
    [[(_, limit), _]] = drawn(story, "alarm")
    assert forecast[0] == last
    assert before[1] > last[1] > limit
    reached = next(x for x, y in forecast if y == limit)
    assert (reached - last[0]) / (last[0] - before[0]) == pytest.approx(11, abs=1.5)
    assert wording.outlook(story) == [
        "BER reaches its limit in 10 days (likely 5 or more): leaf1:swp1 lane 1"
    ]


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (1e-6, "<0.1%"), (0.042, "4.2%"), (0.998, ">99%"), (1, "100%")]
)
def test_a_chance_is_never_rounded_to_certainty(share, text):
    assert wording.percent(share) == text
