"""What a story says and draws of one lane, whose readings are known."""

from datetime import date, timedelta

import polars as pl
import pytest

from flapcast.publish import wording
from flapcast.publish.report.alarms import worst_alarms
from flapcast.publish.report.link_charts import chart_data
from flapcast.publish.series import series_by_link
from flapcast.publish.story import Story

AS_OF = date(2026, 3, 31)
DAYS = [AS_OF - timedelta(ago) for ago in range(30, 0, -1)]
LEVELS = {"ber": 2.4e-4, "rx_dbm": -5.9, "tx_dbm": -2.9, "bias_rise_pct": 20, "temperature_c": 70}
PLACE = {"link_id": "up", "side": "a"}
OF_A_DAY = ("ber", "rx_dbm", "tx_dbm", "temperature_c", "temperature_mean_c", "bias_mean_ma")
READINGS = {"link_id": str, "side": str, "lane": int, "day": date, "swap_day": date}
READINGS |= dict.fromkeys((*OF_A_DAY, "bias_slope_ma_per_c"), float)


def lane(number, **columns):
    """Daily readings that end on the day before AS_OF."""
    days = list(zip(*columns.values(), strict=True))
    return [
        PLACE | {"lane": number, "day": day} | dict(zip(columns, values, strict=True))
        for day, values in zip(DAYS[-len(days) :], days, strict=True)
    ]


def series(readings, lasers=()):
    rows, as_of = pl.DataFrame(readings, READINGS), DAYS[-1] + timedelta(1)
    return series_by_link(rows, list(lasers), DAYS[0], as_of)[PLACE["link_id"]]


def story_of(readings, ber_forecasts=()):
    link = {"a_device": "leaf1", "a_port": "swp1", "z_device": None}
    rest = [], ber_forecasts, [], [], [], [], [], []
    return Story(link, DAYS[0], DAYS[-1], AS_OF, series(readings), *rest)


def drawn(story):
    [[[lane]]] = [
        [p["lanes"] for p in d["panels"]] for d in chart_data(story, LEVELS)["directions"]
    ]
    return lane


def test_a_lane_beyond_its_threshold_comes_before_one_that_fell_further():
    falling, low = lane(1, rx_dbm=[1] * 9 + [-4]), lane(2, rx_dbm=[-6] * 10)
    [alarm] = worst_alarms(story_of(falling + low), LEVELS)
    assert (alarm.series.lane, alarm.exceeded) == (2, True)
    [alarm] = worst_alarms(story_of(falling + lane(2, rx_dbm=[-5] * 10)), LEVELS)
    assert (alarm.series.lane, alarm.series.before, alarm.exceeded) == (1, 1, False)


def test_a_new_module_s_bias_is_no_rise():
    [bias] = series(
        lane(1, bias_mean_ma=[40, 40, 65, 90, 90], swap_day=[None] * 2 + [DAYS[-3]] * 3)
    )
    assert list(bias.values.values()) == [0, 0, 0, 0]


def test_bias_that_follows_the_temperature_is_no_rise():
    heat = {"temperature_mean_c": [40, 40, 50], "bias_slope_ma_per_c": [0.5] * 3}
    [bias] = series(lane(1, bias_mean_ma=[50, 50, 55], **heat))
    assert list(bias.values.values()) == [0, 0, 0]


def test_bias_rise_ends_at_the_forecast_s_figure():
    [bias] = series(lane(1, bias_mean_ma=[55, 60]), [PLACE | {"lane": 1, "bias_rise_pct": 20}])
    assert list(bias.values.values()) == pytest.approx([10, 20])


def test_a_chart_holds_each_reading_as_a_change_and_keeps_the_gaps():
    packed = drawn(story_of(lane(1, rx_dbm=[-1, -1.2, None, -3])))
    assert (packed["x"], packed["changes"]) == (-4, [-10, -2, None, -18])


def test_the_forecast_runs_from_the_last_reading_to_the_limit_on_its_day():
    days = {"days_to_limit": 10, "days_to_limit_low": 5, "days_to_limit_high": None}
    story = story_of(lane(1, ber=[1e-9, 1e-7]), [{"side": "a", "lane": 1, **days}])
    ahead, early, likely, late = drawn(story)["forecast"]
    assert (ahead[0], likely[0], set(late)) == (-1, -7, {-7})
    reached = [ahead[path.index(-3.62)] for path in (early, likely)]
    assert reached == pytest.approx([5, 10], abs=1.5)
    assert wording.outlook(story) == [
        "BER reaches its limit in 10 days (likely 5 or more): leaf1:swp1 lane 1"
    ]


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (1e-6, "<0.1%"), (0.042, "4.2%"), (0.998, ">99%"), (1, "100%")]
)
def test_a_chance_is_never_rounded_to_certainty(share, text):
    assert wording.percent(share) == text
