"""Optuna studies that start from the preset, survive a kill, and log each trial to MLflow."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.trial import FrozenTrial, Trial, TrialState
from pydantic import PositiveInt

from cagecount.configs import CONFIGS
from cagecount.errors import SiteError
from cagecount.services.addresses import expand, reaching
from cagecount.services.tracking import Run
from cagecount.site import Site
from cagecount.site.file import load_yaml
from cagecount.site.schema import Section, nearest

Params = dict[str, Any]
Objective = Callable[[Params, Trial, Run], float]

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


@dataclass(frozen=True)
class Study:
    """`name` must fingerprint all that a trial's result depends on: a study of that name is resumed."""

    site: Site
    name: str
    space: Space
    preset: Params
    trials: int
    seconds: float | None = None

    def minimise(self, objective: Objective, run: Run) -> FrozenTrial:
        """The best trial. The caller makes sure that no other process runs this study."""
        kind, started = self.name.partition("-")[0], time.monotonic()
        if unknown := sorted(self.space.keys() - self.preset.keys()):
            raise SiteError(
                f"search.yaml, {kind}: '{unknown[0]}' cannot be tuned. Is it '{nearest(unknown[0], self.preset)}'?"
            )
        study = self._resume()

        def attempt(trial: Trial) -> float:
            with run.child(f"{kind} trial {trial.number}") as child:
                params = self.preset | {key: self._suggest(trial, key) for key in self.space}
                child.params(params)
                try:
                    return objective(params, trial, child)
                except optuna.TrialPruned:
                    child.tags({"pruned": True})
            raise optuna.TrialPruned

        while (done := len(study.get_trials(False, DONE))) < self.trials:
            if done and self.seconds and time.monotonic() - started > self.seconds:
                break
            # Seeded by the number of trials so far, or a resumed study would draw the first ones again.
            study.sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=len(study.trials))
            study.optimize(attempt, n_trials=1)
        if done > 1:
            run.figures(_plots(study, kind))
        return study.best_trial

    def _resume(self) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        storage = expand(self.site.optuna_url) or f"sqlite:///{self.site.folder / 'optuna.db'}"
        pruner = optuna.pruners.MedianPruner(n_startup_trials=1)
        with reaching("Optuna's database", storage, "`optuna_url`"):
            study = optuna.create_study(storage=storage, study_name=self.name, pruner=pruner, load_if_exists=True)
        for killed in study.get_trials(False, (TrialState.RUNNING,)):
            study.tell(killed.number, state=TrialState.FAIL)
        if not study.get_trials(False, (*DONE, TrialState.WAITING)):
            study.enqueue_trial({key: self.preset[key] for key in self.space})
        return study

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
