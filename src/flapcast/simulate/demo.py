"""The demo's fleet: jobs, careless technicians, links bad from the start, and a little dirt."""

from datetime import date
from pathlib import Path

from flapcast.simulate.collector import Collector
from flapcast.simulate.crew import CARELESS
from flapcast.simulate.defects import DEFECTS
from flapcast.simulate.dirt import FORMS, LOCAL_TIME
from flapcast.simulate.files import write_days, write_jobs
from flapcast.simulate.fleet import Fleet
from flapcast.simulate.jobs.cluster import Cluster

LINKS, DAYS = 512, 75

_SEED, _DIRT_SEED = 7, 7
_DIRTY_DAYS, _DIRT_BEGINS_WITHIN_DAYS = 5, 2
# One form of each kind. An hour repeats on only one night of the year.
_FORMS = {form.kind: form for form in reversed(FORMS) if form != LOCAL_TIME}.values()


def write_demo(start: date, folder: Path) -> Fleet:
    fleet = Fleet(_SEED, LINKS, start=start, crew=CARELESS, bad_links=len(DEFECTS))
    write_days(fleet, DAYS - _DIRTY_DAYS, folder)
    collector = Collector(fleet, _DIRT_SEED, _DIRT_BEGINS_WITHIN_DAYS, list(_FORMS), episodes=1)
    for _ in range(_DIRTY_DAYS):
        collector.write_day(folder)
    write_jobs(Cluster(fleet), folder)
    return fleet
