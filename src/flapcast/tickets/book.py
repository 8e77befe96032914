"""The night's tickets."""

import sqlite3

import polars as pl

from flapcast.tables.advice import TICKETS


def read_tickets(db: sqlite3.Connection) -> pl.DataFrame:
    return TICKETS.frame()
