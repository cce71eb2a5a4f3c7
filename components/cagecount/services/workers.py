"""Work that can be done in this process or on other machines, which share only the store and MLflow."""

from collections.abc import Callable, Sequence

from cagecount.site import Site

Job = Callable[[Site], object]  # picklable; given the site as the machine that runs it sees it
Spread = Callable[[str, Sequence[Job]], list[BaseException]]  # runs jobs under a name, and returns their errors
