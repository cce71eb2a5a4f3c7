"""Library functions as Prefect tasks."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import TagsContext

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def task_of(name: str, function: Callable[..., Any]) -> Task:
    """Prefect's cache is off: the store is the cache."""
    return Task(function, name=name, cache_policy=NO_CACHE)


def step(name: str, function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
    task = task_of(name, function)

    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Value:
        with TagsContext(current_tags=set()):  # for a task with tags, Prefect asks the server about limits
            return task(*arguments, **options)

    return run
