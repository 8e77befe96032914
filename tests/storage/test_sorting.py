import numpy as np
import polars as pl

from flapcast.storage.sorting import overlaps


def spans(rng, count):
    start = rng.integers(0, 400, count)
    end = start + rng.choice([0, 1, 5, 60], count)
    return pl.DataFrame({"link": rng.choice(list("abc"), count), "start": start, "end": end})


def test_overlaps_agrees_with_comparing_every_pair():
    rng = np.random.default_rng(1)
    for count in (0, 1, 30):
        rows, others = spans(rng, 200), spans(rng, count)
        expected = [
            any(
                link == other and first <= end and start <= last
                for other, first, last in others.rows()
            )
            for link, start, end in rows.rows()
        ]
        assert overlaps(rows, others, "link").to_list() == expected
