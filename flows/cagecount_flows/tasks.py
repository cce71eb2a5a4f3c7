"""Library functions as Prefect tasks."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Task
from prefect.cache_policies import NO_CACHE

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def task_of(name: str, function: Callable[..., Any]) -> Task:
    """Prefect's cache is off: the store is the cache."""
    return Task(function, name=name, cache_policy=NO_CACHE)


def step(name: str, function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    return cast(Callable[Arguments, Value], task_of(name, function))
