"""A night that is killed just before one of its lasting changes, in a process of its own."""

import os
import signal
import sys

import flapcast.storage.workspace
from flapcast.pipeline.request import Request
from flapcast.pipeline.runs import Engine, run_night
from flapcast.publish.report import page


def without_charts(workspace, target, executor):
    """They take most of a small night, and nothing reads them back."""


def night(root, die_at=None):
    """Gives the stage of each change: a rename, a commit or a request to a tracker."""
    changes, running = [], ["start"]

    def change():
        if (running[-1], changes.count(running[-1])) == die_at:
            os.kill(os.getpid(), signal.SIGKILL)
        changes.append(running[-1])

    def call(stage, /, *args, **kwargs):
        running.append(stage.__name__)
        return stage(*args, **kwargs)

    def traced(path, open_state=flapcast.storage.workspace.open_state):
        db = open_state(path)
        db.set_trace_callback(lambda statement: statement == "COMMIT" and change())
        return db

    flapcast.storage.workspace.open_state = traced
    page.write_report = without_charts
    sys.addaudithook(lambda event, _: event in ("os.rename", "socket.connect") and change())
    run_night(flapcast.storage.workspace.Workspace(root), Request(), Engine(call))
    return changes
