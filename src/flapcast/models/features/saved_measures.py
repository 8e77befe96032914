"""A batch's measures in scratch files. The fleet's are then in memory one signal at a time."""

import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path

from flapcast.models.features.measures import Measured
from flapcast.models.features.signals import Signal


class SavedMeasures(Mapping[Signal, Measured]):
    def __init__(self, measured: Mapping[Signal, Measured], folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._files = {signal: folder / str(number) for number, signal in enumerate(measured)}
        for signal, file in self._files.items():
            file.write_bytes(pickle.dumps(measured[signal]))

    def __getitem__(self, signal: Signal) -> Measured:
        measured: Measured = pickle.loads(self._files[signal].read_bytes())
        return measured

    def __iter__(self) -> Iterator[Signal]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)
