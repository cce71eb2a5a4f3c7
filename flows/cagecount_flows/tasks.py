"""Library functions as Prefect tasks."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from prefect import Task
from prefect.cache_policies import NO_CACHE

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def step(name: str, function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    """Prefect's cache is off: the store is the cache."""
    return cast(Callable[Arguments, Value], Task(function, name=name, cache_policy=NO_CACHE))
