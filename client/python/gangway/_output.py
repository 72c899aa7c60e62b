"""A job's output, as whole lines."""

from __future__ import annotations

import ctypes
import io
import warnings
from collections import defaultdict
from typing import NamedTuple

from . import _convert, _native
from ._connection import current
from ._futures import Feed

STREAM_NAMES = {_native.PIECE_STDOUT: "stdout", _native.PIECE_STDERR: "stderr"}


class Line(NamedTuple):
    attempt: int
    rank: int
    stream: str  # "stdout" or "stderr"
    data: bytes  # with its newline, which only a stream's last may lack

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


class Blocks(Feed[Line]):
    """Each item has as many whole lines of one stream as came together."""

    def __init__(
        self, job_id: bytes, rank: int | None, attempt: int | None, follow: bool, tail: int | None
    ) -> None:
        super().__init__(current())
        flags = _native.STREAMS_FOLLOW if follow else 0
        if follow and attempt is None:
            flags |= _native.STREAMS_RESTARTS
        self._streams = _native.streams_open_tail(
            self._connection.client,
            job_id,
            _native.ANY if rank is None else _convert.integer(rank, "rank"),
            _native.NEWEST if attempt is None else _convert.integer(attempt, "attempt"),
            flags,
            -1 if tail is None else _convert.integer(tail, "tail"),
        )
        self._unfinished: dict[tuple[int, int, str], bytearray] = defaultdict(bytearray)

    def _ask(self) -> _native.Call:
        return _native.streams_read(self._streams)

    def _take(self, call: _native.Call) -> None:
        found = _native.call_piece(call)
        if not found:
            self._flush()
            self._ended = True
            return
        piece = found.contents
        data = ctypes.string_at(piece.data, piece.size)
        if piece.kind in STREAM_NAMES:
            self._split((piece.attempt, piece.rank, STREAM_NAMES[piece.kind]), data)
        elif piece.kind == _native.PIECE_ENDED:
            self._flush()
        elif piece.kind == _native.PIECE_MISSING:
            warnings.warn(data.decode(errors="replace"), RuntimeWarning, stacklevel=2)

    def _split(self, source: tuple[int, int, str], data: bytes) -> None:
        unfinished = self._unfinished[source]
        if end := data.rfind(b"\n") + 1:
            self._add(source, b"".join((unfinished, data[:end])))
            unfinished.clear()
        unfinished += data[end:]

    def _add(self, source: tuple[int, int, str], lines: bytes) -> None:
        self._items.append(Line(*source, lines))

    def _flush(self) -> None:
        for source, line in self._unfinished.items():
            if line:
                self._items.append(Line(*source, bytes(line)))
        self._unfinished.clear()

    def join(self, stream: str | None) -> str:
        """Reads them all. Only the text is kept meanwhile, so this takes twice its size."""
        of_rank: dict[int, list[str]] = defaultdict(list)
        for block in self:
            if stream in (None, block.stream):
                of_rank[block.rank].append(block.text)
        texts = [text for rank in sorted(of_rank) for text in of_rank[rank]]
        ended = [text if text.endswith("\n") else text + "\n" for text in texts[:-1]]
        return "".join(ended + texts[-1:])


class Lines(Blocks):
    def _add(self, source: tuple[int, int, str], lines: bytes) -> None:
        self._items.extend(Line(*source, line) for line in io.BytesIO(lines))
