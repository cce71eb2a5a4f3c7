import subprocess
import sys

import optuna
import pytest

from cagecount.errors import SiteError
from cagecount.services.tracking import connect, start_run
from cagecount.services.training.tuning import Range, Study
from cagecount.site import init_site, load_site

KILLED_IN_TRIAL_2 = """
import os, signal, sys
from cagecount.services.tracking import start_run
from cagecount.services.training.tuning import Range, Study
from cagecount.site import load_site

def objective(site, params, trial, run):
    if trial.number == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return params["x"] ** 2

site = load_site(sys.argv[1])
with start_run(site, "cagecount-test", "killed") as run:
    Study("toy", {"x": Range(low=-1, high=1)}, {"x": 0.5}, 5).minimise(site, objective, run)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return load_site(init_site(tmp_path_factory.mktemp("site")).parent)


def tried(site, name, trials, preset=0.5, seconds=None, key="x"):
    values = []

    def objective(site, params, trial, run):
        values.append(params["x"])
        return params["x"] ** 2

    with start_run(site, "cagecount-test", name) as run:
        best = Study(name, {key: Range(low=-1, high=1)}, {"x": preset}, trials, seconds).minimise(site, objective, run)
    return values, best.params["x"]


def test_a_study_killed_in_mid_trial_resumes_without_repeats(site):
    assert subprocess.run([sys.executable, "-c", KILLED_IN_TRIAL_2, site.folder]).returncode == -9
    values, _ = tried(site, "toy", 5)
    trials = optuna.load_study(study_name="toy", storage=f"sqlite:///{site.folder}/optuna.db").trials
    assert [trial.state.name for trial in trials] == ["COMPLETE"] * 2 + ["FAIL"] + ["COMPLETE"] * 3
    assert len(values) == 3
    assert len({trial.params["x"] for trial in trials}) == 6
    client = connect(site)
    runs = client.search_runs([client.get_experiment_by_name("cagecount-test").experiment_id])
    assert sorted(run.info.status for run in runs) == ["FINISHED"] * 6 + ["KILLED"] * 2


def test_the_first_trial_is_the_preset_so_tuning_never_ends_worse(site):
    values, best = tried(site, "perfect", 3, preset=0.0)
    assert values[0] == best == 0


def test_a_trial_that_lags_is_pruned_and_counts_towards_the_budget(site):
    def objective(site, params, trial, run):
        trial.report(abs(params["x"]), 0)
        if trial.should_prune():
            raise optuna.TrialPruned
        return abs(params["x"])

    with start_run(site, "cagecount-pruning", "pruned") as run:
        best = Study("pruned", {"x": Range(low=-1, high=1)}, {"x": 0.0}, 3).minimise(site, objective, run)
    pruned = run.client.search_runs([run.experiment], "tags.pruned = 'True'")
    assert (best.number, [each.info.status for each in pruned]) == (0, ["FINISHED"] * 2)


def test_a_time_budget_still_runs_the_preset(site):
    assert tried(site, "hurried", 50, preset=3.0, seconds=1e-6) == ([3], 3)


def test_a_range_of_whole_numbers_gives_whole_numbers(site):
    assert all(isinstance(value, int) for value in tried(site, "whole", 3, preset=4)[0])


def test_a_misspelt_search_key_is_named(site):
    with pytest.raises(SiteError, match="'xx' cannot be tuned"):
        tried(site, "misspelt", 2, key="xx")
