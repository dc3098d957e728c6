"""A text stream for messages and progress bars, whose failure must not stop an analysis."""

from typing import Any, TextIO


class FaultTolerantStream:
    """Wraps `stream`: escapes what it cannot encode, and discards all text after an `OSError`.

    `stream` is None where Python has no standard stream. `error` holds the `OSError`, if any.
    """

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream
        self.encoding: str = getattr(stream, "encoding", None) or "utf-8"
        self.error: OSError | None = None

    def write(self, text: str) -> int:
        if self._stream is not None and self.error is None:
            escaped = text.encode(self.encoding, "backslashreplace").decode(self.encoding)
            try:
                self._stream.write(escaped)
                self._stream.flush()
            except OSError as error:
                self.error = error
        return len(text)

    def flush(self) -> None:
        """Do nothing: `write` flushes."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
