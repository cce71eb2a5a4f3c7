"""A trained network as files: tensors, JSON and an OpenVINO graph. Never a pickle."""

import warnings
from pathlib import Path

import openvino as ov
import torch
from safetensors.torch import load_file, save

from cagecount.detector.inference import GRAPH, WEIGHTS
from cagecount.detector.network import Yolo
from cagecount.detector.spec import DetectorSpec


def save_weights(network: Yolo, path: Path) -> None:
    path.write_bytes(save({name: tensor.contiguous() for name, tensor in network.layers.state_dict().items()}))


def save_detector(network: Yolo, spec: DetectorSpec, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_weights(network, folder / WEIGHTS)
    spec.save(folder)
    example = torch.zeros(1, *spec.shape, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"):  # the tracer's, about shapes that are fixed anyway
        graph = ov.convert_model(network.predictor().cpu(), example_input=example, input=list(example.shape))
    ov.save_model(graph, folder / GRAPH, compress_to_fp16=False)


def load_network(folder: Path) -> Yolo:
    network = Yolo(DetectorSpec.load(folder).network)
    network.layers.load_state_dict(load_file(folder / WEIGHTS))
    return network.eval()
