"""One Optuna trial of the detector, on whichever machine runs it."""

import zlib
from dataclasses import dataclass

from optuna import TrialPruned
from optuna.trial import FrozenTrial, Trial
from safetensors.torch import load

from cagecount.detector import training
from cagecount.detector.export import weights_of
from cagecount.detector.network import Yolo
from cagecount.detector.spec import NetworkSpec, Recipe
from cagecount.detector.weights import Tensors, transfer
from cagecount.errors import DamagedError
from cagecount.progress import bar
from cagecount.services.store import open_store
from cagecount.services.tracking import Run
from cagecount.services.training.dataset import LabelledFrames, draw_frames
from cagecount.services.training.tuning import Params
from cagecount.site import Site
from cagecount.sonar.canvas import Extent


def specs(params: Params) -> tuple[NetworkSpec, Recipe]:
    network, recipe = ({key: params[key] for key in kind.model_fields} for kind in (NetworkSpec, Recipe))
    return NetworkSpec(**network), Recipe(**recipe)


@dataclass(frozen=True)
class DetectorTrials:
    """Each leaves its weights in the store, under `folder`."""

    folder: str
    training: LabelledFrames
    validation: LabelledFrames
    extent: Extent
    start: Tensors | None

    def __call__(self, site: Site, params: Params, trial: Trial, run: Run) -> float:
        spec, recipe = specs(params)
        network, curve = Yolo(spec, recipe.seed), []
        if self.start:
            run.metrics({"transferred_share": transfer(self.start, network)})
        shape = spec.input_shape(self.extent)
        samples = [draw_frames(site, part, shape, spec.motion) for part in (self.training, self.validation)]

        with bar(f"Training the detector, trial {trial.number}", recipe.epochs) as advance:

            def on_epoch(epoch: int, metrics: dict[str, float]) -> None:
                advance()
                curve.append(metrics)
                run.epoch(epoch, metrics)
                if 3 * epoch >= recipe.epochs:  # earlier, a slow start says little
                    trial.report(100 - metrics["map50"], epoch)
                    if trial.should_prune():
                        raise TrialPruned

            network = training.train(network, samples[0], samples[1], recipe, on_epoch)
        trial.set_user_attr("curve", curve)
        run.metrics({"map50": (map50 := training.validate(network, samples[1]).map50)})
        open_store(site).put(self._key(trial.study.study_name, trial.number), content := weights_of(network))
        trial.set_user_attr("crc32", zlib.crc32(content))
        return 100 - map50

    @property
    def name_key(self) -> str:
        return f"{self.folder}/name"

    def weights(self, site: Site, study: str, trial: FrozenTrial) -> Tensors:
        [content] = (store := open_store(site)).get_many([self._key(study, trial.number)])
        if not content or trial.user_attrs.get("crc32") not in (None, zlib.crc32(content)):
            store.delete(self.name_key)
            raise DamagedError("The best trial's weights are damaged in the store. Train again, to start a new study.")
        return load(content)

    def _key(self, study: str, number: int) -> str:
        return f"{self.folder}/{study[-16:]}-{number}.safetensors"
