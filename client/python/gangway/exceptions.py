"""What Gangway raises. Each exception's text is a sentence that names the cause."""

from __future__ import annotations

from typing import Any


class GangwayError(Exception):
    """The base of the others, and what is raised when the system says no: a file, a disk."""

    @property
    def reason(self) -> str:
        return str(self)


class InvalidError(GangwayError, ValueError):
    """Bad input, or input past a limit."""


class NotFoundError(GangwayError, ValueError):
    """No such group or job. A ValueError, as it is in Ray."""


class RefusedError(GangwayError):
    """Well formed, but not possible as things stand."""


class GoneError(GangwayError):
    """The group was removed, or the lease was lost."""


class GetTimeoutError(GangwayError, TimeoutError):
    """A wait ran out. The text says what it was waiting for."""


class StaleError(GangwayError):
    """After an outage, the coordinator cannot tell whether it did this."""


class UnavailableError(GangwayError):
    """Cannot be served now; trying again is safe."""


class UnreachableError(GangwayError, ConnectionError):
    """The first connection to the coordinator could not be made."""


class TokenError(GangwayError):
    """No token, a revoked one, or another cluster's."""


class VersionError(GangwayError):
    """The coordinator speaks another version of the protocol."""


class ClosedError(GangwayError, RuntimeError):
    """shutdown() was called, or this process was forked from one that had connected."""


class JobError(GangwayError):
    """A job did not succeed. `job` is what Job.info() gives."""

    def __init__(self, reason: str, job: dict[str, Any]) -> None:
        super().__init__(reason, job)
        self.job = job

    def __str__(self) -> str:
        return str(self.args[0])
