"""Starting from weights that exist: a user's YOLOv8 file, or an earlier model's."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from cagecount.detector.network import BACKBONE_LAYERS, Yolo
from cagecount.detector.spec import NetworkSpec
from cagecount.errors import CagecountError

Tensors = dict[str, torch.Tensor]

STEM, MIXING_KEY = "model.0.conv.weight", "model.0.mixing"
MIN_BACKBONE_SHARE = 0.9


def read_weights(path: Path) -> Tensors:
    """From `.safetensors`, or from an Ultralytics `.pt` without running any code that it names."""
    from ultralytics.nn.tasks import torch_safe_load

    if not path.is_file():
        raise CagecountError(f"{path} is not a file. Check the path given to --weights.")
    try:
        if path.suffix != ".pt":
            return load_file(path)
        checkpoint, _ = torch_safe_load(path.resolve(), safe_only=True)
        return (checkpoint.get("ema") or checkpoint["model"]).float().state_dict()
    except (SafetensorError, TypeError, KeyError, AttributeError, RuntimeError) as error:
        raise CagecountError(f"{path.name} holds no weights. Give a YOLOv8 .pt or .safetensors file.") from error


def sized_like(spec: NetworkSpec, tensors: Tensors) -> NetworkSpec:
    """The spec at the width and depth of the weights, once it is sure that they fit."""
    try:
        width = len(tensors[STEM]) / 64
        blocks = sum(name.startswith("model.4.m.") and name.endswith("cv1.conv.weight") for name in tensors)
        widest = round(len(tensors["model.7.conv.weight"]) / width)
        sized = spec.model_copy(update={"width": width, "depth": blocks / 6, "max_channels": widest})
        if transfer(tensors, Yolo(sized)) >= MIN_BACKBONE_SHARE:
            return sized
    except KeyError:
        pass
    raise CagecountError("These weights are not a YOLOv8's: its backbone does not fit them. Give other --weights.")


def is_slim(tensors: Tensors) -> bool:
    return not any(name.startswith("model.21.") for name in tensors)


def transfer(tensors: Tensors, network: Yolo) -> float:
    """Copy every tensor that fits. Returns the share of the backbone's that did."""
    own = network.layers.state_dict()
    # Colours add up to grey. Motion that only one of the two sees starts from nothing.
    stem = tensors[STEM] if MIXING_KEY in tensors else tensors[STEM].sum(dim=1, keepdim=True)
    channels = own[STEM].shape[1]
    tensors = tensors | {STEM: torch.cat([stem, stem.new_zeros(len(stem), channels, *stem.shape[2:])], 1)[:, :channels]}
    fitting = {name: tensor for name, tensor in tensors.items() if name in own and own[name].shape == tensor.shape}
    network.layers.load_state_dict(fitting, strict=False)
    backbone = [name for name in own if int(name.split(".")[1]) < BACKBONE_LAYERS]
    backbone = [name for name in backbone if ".act." not in name and name != MIXING_KEY]
    return sum(name in fitting for name in backbone) / len(backbone)
