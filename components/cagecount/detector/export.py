"""A trained network as files: tensors, JSON and an OpenVINO graph. Never a pickle."""

import warnings
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from cagecount.detector.inference import GRAPH, WEIGHTS
from cagecount.detector.network import Yolo
from cagecount.detector.spec import DetectorSpec


def weights_of(network: Yolo) -> bytes:
    return save({name: tensor.contiguous() for name, tensor in network.layers.state_dict().items()})


def save_detector(network: Yolo, spec: DetectorSpec, folder: Path) -> None:
    import openvino as ov  # scoring on a GPU needs none

    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS).write_bytes(weights_of(network))
    spec.save(folder)
    example = torch.zeros(1, *spec.shape, *[3] * spec.network.motion, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"):  # the tracer's, about shapes that are fixed anyway
        graph = ov.convert_model(network.predictor().cpu(), example_input=example, input=list(example.shape))
    ov.save_model(graph, folder / GRAPH, compress_to_fp16=False)


def load_network(folder: Path) -> Yolo:
    network = Yolo(DetectorSpec.load(folder).network)
    network.layers.load_state_dict(load_file(folder / WEIGHTS))
    return network.eval()
