import numpy as np
import pytest
import torch
from torch.nn import functional

from cagecount.detector.csam import CSAM, kernel_size
from cagecount.detector.network import DetectionModel, Yolo
from cagecount.detector.spec import Thresholds
from cagecount.detector.training import train
from cagecount.detector.weights import read_weights, sized_like, transfer
from cagecount.errors import CagecountError
from cagecount.labels.samples import Sample
from cagecount.presets import load_preset

FAST = load_preset("fast").network
PLAIN = FAST.model_copy(update={"slim": False, "motion": False})


@pytest.mark.parametrize(("channels", "size"), [(8, 3), (32, 3), (64, 3), (128, 5), (512, 5), (2048, 7)])
def test_formula_1(channels, size):
    assert kernel_size(channels) == size


def test_formulas_2_and_3():
    torch.manual_seed(0)
    module, features = CSAM(16), torch.randn(2, 16, 9, 7)
    mc = functional.conv1d(features.mean((2, 3))[:, None], module.channel.weight, padding=1).view(2, 16, 1, 1)
    pooled = torch.cat([features.mean(1, keepdim=True), features.amax(1, keepdim=True)], dim=1)
    ms = functional.conv2d(pooled, module.spatial.weight, padding=3)
    torch.testing.assert_close(module(features), features + features * torch.sigmoid(mc + ms))


def test_the_gate_spans_all_of_0_to_1():
    module, ones = CSAM(8), torch.ones(1, 8, 7, 7)
    for weight, factor in ((-50, 1), (50, 2)):
        torch.nn.init.constant_(module.channel.weight, weight)
        torch.testing.assert_close(module(ones), factor * ones)


def test_the_paper_preset_is_the_published_network_and_recipe():
    paper = load_preset("paper")
    network = Yolo(paper.network)
    assert sum(weight.numel() for weight in network.parameters()) / 1e6 == pytest.approx(25.05, abs=0.01)
    assert network.layers.stride.tolist() == [4, 8, 16, 32]
    recipe = paper.recipe
    assert (recipe.optimiser, recipe.learning_rate, recipe.momentum, recipe.weight_decay) == (
        "SGD",
        0.01,
        0.937,
        0.0005,
    )
    assert (recipe.batch, recipe.epochs, paper.network.long_side_px) == (16, 300, 640)


def test_the_paper_preset_trains():
    paper, image = load_preset("paper"), np.zeros((64, 64), np.uint8)
    image[20:26, 20:34] = 200
    samples, losses = [Sample(image, np.array([[20.0, 20, 34, 26]]))] * 2, []
    recipe = paper.recipe.model_copy(update={"epochs": 6, "zoom": 0, "shift": 0})
    train(Yolo(paper.network), samples, samples[:1], recipe, lambda epoch, metrics: losses.append(metrics["loss"]))
    assert np.isfinite(losses).all()
    assert len(set(losses)) == 6


@pytest.mark.parametrize(("spec", "count"), [(FAST, 4), (PLAIN, 5)])
def test_csam_survives_fusing(spec, count):
    assert sum(isinstance(module, CSAM) for module in Yolo(spec).predictor().modules()) == count


def test_scoring_sees_motion_as_training_does():
    network, images = Yolo(FAST).eval(), torch.randint(256, (1, 64, 64, 3), dtype=torch.uint8)
    seen = []
    for layers, run in (
        (network.layers, lambda: network.loss(images, [torch.zeros(0, 4)])),
        ((predictor := network.predictor()).layers, lambda: predictor(images)),
    ):
        layers.model[0].register_forward_hook(lambda module, inputs, output: seen.append(output))
        run()
    torch.testing.assert_close(seen[0], seen[-1], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", ["yolov8", "yolov8-p2"])
def test_decoding_agrees_with_ultralytics(family):
    network = Yolo(PLAIN.model_copy(update={"family": family})).eval()
    head = network.layers.model[-1]
    for weight in (*head.cv2.parameters(), *head.cv3.parameters()):
        torch.nn.init.normal_(weight, std=0.3)
    images = np.random.default_rng(0).integers(256, size=(1, 96, 64), dtype=np.uint8)
    [found] = network.detect(images, Thresholds(confidence=1e-6, overlap=1))
    x, y, width, height, score = network.layers(torch.tensor(images)[:, None] / 255)[0][0].detach().numpy()
    expected = np.column_stack([x - width / 2, y - height / 2, x + width / 2, y + height / 2, score])
    assert len(found) == len(expected)
    assert np.abs(found[:, None] - expected).max(axis=2).min(axis=1).max() < 1e-2


def test_a_users_checkpoint_sets_the_size_and_fills_the_backbone(tmp_path):
    stock = DetectionModel("yolov8n.yaml", verbose=False)
    torch.save({"model": stock}, tmp_path / "own.pt")
    tensors = read_weights(tmp_path / "own.pt")
    network = Yolo(sized_like(FAST.model_copy(update={"slim": False}), tensors))
    assert transfer(tensors, network) == 1
    grey = torch.rand(1, 1, 32, 32)
    torch.testing.assert_close(
        network.layers.model[0].conv(torch.cat([grey, torch.rand(1, 2, 32, 32)], 1)),
        stock.model[0].conv(grey.repeat(1, 3, 1, 1)),
    )


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"model": Touches()}, tmp_path / "own.pt")
    with pytest.raises(CagecountError, match="holds no weights"):
        read_weights(tmp_path / "own.pt")
    assert not (tmp_path / "ran").exists()


def test_another_family_of_weights_is_refused():
    with pytest.raises(CagecountError, match="not a YOLOv8"):
        sized_like(FAST, DetectionModel("yolov5n.yaml", verbose=False).state_dict())
