"""Optuna studies that start from the preset, survive a kill, and log each trial to MLflow."""

import math
import re
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import optuna
from filelock import FileLock
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, Trial, TrialState
from pydantic import PositiveInt
from sqlalchemy import NullPool
from sqlalchemy.exc import SQLAlchemyError

from cagecount.configs import CONFIGS
from cagecount.errors import SiteError
from cagecount.section import Section, nearest
from cagecount.services.addresses import Server, expand, first_line
from cagecount.services.drafts import create_database
from cagecount.services.tracking import Run, connect
from cagecount.services.workers import Spread
from cagecount.site import Site
from cagecount.site.file import load_yaml

Params = dict[str, Any]
Objective = Callable[[Site, Params, Trial, Run], float]

DONE = (TrialState.COMPLETE, TrialState.PRUNED)
RANDOM_TRIALS = 5


class Range(Section):
    low: float
    high: float
    log: bool = False


Space = dict[str, Range | list[str]]


class SearchSpaces(Section):
    detector: Space = {}
    thresholds: Space = {}
    estimator: Space = {}
    quick_trials: PositiveInt = 20


def load_spaces(site: Site) -> SearchSpaces:
    """The site's own `configs/search.yaml`, or else the built-in one."""
    own = site.folder / "configs/search.yaml"
    return load_yaml(own if own.is_file() else CONFIGS / "search.yaml", SearchSpaces)


def optuna_server(site: Site) -> Server:
    address = expand(site.optuna_url) or f"sqlite:///{site.folder / 'optuna.db'}"
    return Server("Optuna's database", re.sub("^postgres(ql)?://", "postgresql+psycopg2://", address), "`optuna_url`")


def connect_optuna(site: Site) -> RDBStorage:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    server = optuna_server(site)
    if site.optuna_url:
        return server.greet(lambda: RDBStorage(server.address, {"poolclass": NullPool}))
    with FileLock(site.work_path("locks", "optuna")), server.reaching():
        create_database(site.folder / "optuna.db", RDBStorage)
        return RDBStorage(server.address)


@dataclass(frozen=True)
class Study:
    """`name` must fingerprint all that a trial's result depends on: a study of that name is resumed."""

    name: str
    space: Space
    preset: Params
    trials: int
    seconds: float | None = None

    @property
    def kind(self) -> str:
        return self.name.partition("-")[0]

    def minimise(self, site: Site, objective: Objective, run: Run, spread: Spread | None = None) -> FrozenTrial:
        """The best trial. The caller makes sure that nobody else runs this study."""
        if unknown := sorted(self.space.keys() - self.preset.keys()):
            raise SiteError(
                f"search.yaml, {self.kind}: '{unknown[0]}' cannot be tuned. Is it '{nearest(unknown[0], self.preset)}'?"
            )
        try:
            return self._minimise(site, objective, run, spread)
        except (StorageInternalError, SQLAlchemyError) as error:
            raise optuna_server(site).error(first_line(error.__cause__ or error)) from None

    def _minimise(self, site: Site, objective: Objective, run: Run, spread: Spread | None) -> FrozenTrial:
        study, deadline = self._open(site), time.time() + (self.seconds or math.inf)
        while wanted := self._wanted(study, deadline):
            # Seeded by the number of trials so far, or a resumed study would draw the first ones again.
            seeds = range(len(study.trials), len(study.trials) + wanted)
            if not spread:
                self._attempt(study, site, objective, run, seeds[0])
                continue
            jobs = [partial(self._elsewhere, objective, run.experiment, run.id, seed, deadline) for seed in seeds]
            errors = spread(f"{self.kind} trial", jobs)
            run.end_killed_children()
            if errors:
                raise errors[0]
        if len(study.get_trials(False, DONE)) > 1:
            run.figures(_plots(study, self.kind))
        return study.best_trial

    def _open(self, site: Site) -> optuna.Study:
        pruner = optuna.pruners.MedianPruner(n_startup_trials=1)
        return optuna.create_study(
            storage=connect_optuna(site), study_name=self.name, pruner=pruner, load_if_exists=True
        )

    def _wanted(self, study: optuna.Study, deadline: float) -> int:
        """How many trials are still to run. The preset always is, until it has."""
        for killed in study.get_trials(False, (TrialState.RUNNING,)):
            study.tell(killed.number, state=TrialState.FAIL)
        done, preset = study.get_trials(False, DONE), {key: self.preset[key] for key in self.space}
        lacks_preset = not any(trial.params == preset for trial in done)
        if lacks_preset and not study.get_trials(False, (TrialState.WAITING,)):
            study.enqueue_trial(preset)
        return max(self.trials - len(done) if time.time() < deadline else 0, lacks_preset)

    def _elsewhere(
        self, objective: Objective, experiment: str, run: str, seed: int, deadline: float, site: Site
    ) -> None:
        study = self._open(site)
        if time.time() < deadline or study.get_trials(False, (TrialState.WAITING,)):
            self._attempt(study, site, objective, Run(connect(site), experiment, run), seed)

    def _attempt(self, study: optuna.Study, site: Site, objective: Objective, run: Run, seed: int) -> None:
        def attempt(trial: Trial) -> float:
            with run.child(f"{self.kind} trial {trial.number}") as child:
                params = self.preset | {key: self._suggest(trial, key) for key in self.space}
                child.params(params)
                try:
                    return objective(site, params, trial, child)
                except optuna.TrialPruned:
                    child.tags({"pruned": True})
            raise optuna.TrialPruned

        study.sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
        study.optimize(attempt, n_trials=1)

    def _suggest(self, trial: Trial, key: str) -> Any:
        """The space always holds the preset's value."""
        options, own = self.space[key], self.preset[key]
        if isinstance(options, Range):
            suggest: Any = trial.suggest_int if isinstance(own, int) else trial.suggest_float
            low, high = type(own)(min(options.low, own)), type(own)(max(options.high, own))
            return suggest(key, low, high, log=options.log and low > 0)
        return trial.suggest_categorical(key, list(dict.fromkeys([own, *map(type(own), options)])))


def _plots(study: optuna.Study, kind: str) -> dict[str, Any]:
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot
    from optuna.visualization import matplotlib as plots

    with warnings.catch_warnings(action="ignore"), pyplot.rc_context():
        axes = {"history": plots.plot_optimization_history(study), "slices": plots.plot_slice(study)}
    pyplot.close("all")
    return {f"optuna-{kind}-{name}": getattr(each, "flat", [each])[0].figure for name, each in axes.items()}
