"""A cache of bounded size for several threads, which computes nothing twice at once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

ENTRY_BYTES = 1000  # what a key and its bookkeeping take, roughly


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: Any = None
    size: int = 0  # 0 until the value is made


class Cache:
    """Forgets what was used longest ago once it holds more than `most_bytes`."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._bytes = 0
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def get[T](self, key: Hashable, make: Callable[[], T], size: Callable[[T], int]) -> T:
        """The value for `key`. Other threads that want it wait while one makes it."""
        with self._lock:
            entry = self._entries.get(key) or self._entries.setdefault(key, _Entry())
            self._entries.move_to_end(key)
        with entry.lock:
            if not entry.size:
                entry.value = make()
                self._account(key, entry, ENTRY_BYTES + size(entry.value))
            return entry.value

    def forget(self, is_stale: Callable[[Any], bool]) -> None:
        """Drop the entries with stale keys. It never waits, since a finalizer may call it at any moment."""
        if self._lock.acquire(blocking=False):
            try:
                for key in list(filter(is_stale, self._entries)):
                    self._bytes -= self._entries.pop(key).size
            finally:
                self._lock.release()

    def _account(self, key: Hashable, entry: _Entry, size: int) -> None:
        with self._lock:
            entry.size = size
            if self._entries.get(key) is entry:
                self._bytes += size
            while self._bytes > self._most_bytes and len(self._entries) > 1:
                self._bytes -= self._entries.popitem(last=False)[1].size
