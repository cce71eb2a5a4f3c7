"""Addresses of the site's servers, whose passwords must reach no log, record or message."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar, cast

from cagecount.errors import CagecountError, ServiceError, SiteError

ANSWER_S = 7
Value = TypeVar("Value")


def expand(address: str | None) -> str:
    """With each `${NAME}` taken from the environment."""
    if unset := [name for name in re.findall(r"\$\{(\w+)\}", address or "") if name not in os.environ]:
        raise SiteError(f"site.yaml uses ${{{unset[0]}}}, which is not set. Set it in the environment.")
    return os.path.expandvars(address or "")


def redact(text: str) -> str:
    return re.sub(r"(?i)((?:password|token|key|secret)=)[^&\s'\"]+", r"\1…", re.sub(r"://\S*@", "://", text))


def first_line(error: BaseException) -> str:
    return redact(str(error)).strip().partition("\n")[0][:300]


def why(error: BaseException) -> str:
    """One line for the farm."""
    return first_line(error) if isinstance(error, CagecountError) else f"{type(error).__name__}: {first_line(error)}"


class Server(NamedTuple):
    name: str
    address: str
    setting: str  # where the address comes from

    def error(self, cause: str) -> ServiceError:
        return ServiceError(
            f"{self.name} does not answer at {redact(self.address)}. Check it, and {self.setting}.\n{cause}"
        )

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Each client library fails in its own ways, and quotes the address."""
        try:
            yield
        except CagecountError:
            raise
        except Exception as error:
            raise self.error(first_line(error)[:160]) from None

    def guard(self, client: Value) -> Value:
        """The client, with every call made in `reaching`."""
        return cast(Value, _Guarded(client, self))

    def greet(self, call: Callable[[], Value]) -> Value:
        """A first call, given up after seconds whatever the client's own timeouts and retries."""
        answer = Future[Value]()

        def attempt() -> None:
            try:
                answer.set_result(call())
            except Exception as error:
                answer.set_exception(error)

        (thread := threading.Thread(target=attempt, daemon=True)).start()
        thread.join(ANSWER_S)
        if not answer.done():
            raise self.error(f"No answer in {ANSWER_S} seconds.")
        with self.reaching():
            return answer.result()


class _Guarded:
    def __init__(self, client: object, server: Server) -> None:
        self._client, self._server = client, server

    def __getattr__(self, name: str) -> Any:
        return self._server.reaching()(getattr(self._client, name))
