import numpy as np
import pandas as pd
import pytest
import torch

from cagecount.estimator.bayesian import forward
from cagecount.estimator.bp import BPNetwork
from cagecount.estimator.features import top
from cagecount.estimator.metrics import mape, r_squared
from cagecount.estimator.regressors import Polynomial

ACTUAL = np.repeat([20, 40, 60, 80], 3)
TABLE_4 = [17.68, 26.63, 24.48, 44.91, 35.59, 37.87, 52.56, 68.46, 60.99, 74.42, 58.00, 59.19]
TABLE_5_COUNTS = [12.6, 10.5, 11.3, 15.3, 14.5, 16.7, 19, 21.8, 18.2, 20.7, 17.3, 18]
TABLE_5 = [25.35, 19.59, 21.30, 37.39, 33.44, 44.77, 57.12, 70.14, 52.88, 65.49, 48.01, 51.80]
TABLE_7 = [74.42, 58.00, 59.19, 82.32, 72.45, 69.45]
FORMULA_8 = [-0.0262, 1.3648, -18.273, 91.322]
PEAKS = pd.DataFrame(dict.fromkeys(top(10), TABLE_5_COUNTS))


def test_table_4():
    assert mape(TABLE_4, ACTUAL) == pytest.approx(15.37, abs=0.005)


def test_table_7():
    assert mape(TABLE_7, 80) == pytest.approx(np.mean([6.97, 27.50, 26.01, 2.9, 9.44, 13.19]), abs=0.005)
    assert mape(np.mean(TABLE_7), 80) == pytest.approx(100 * (80 - 69.31) / 80, abs=0.01)


def test_formula_8_gives_table_5():
    estimates = Polynomial(top_k=10, coefficients=FORMULA_8).predict(PEAKS)
    np.testing.assert_allclose(estimates, TABLE_5, atol=0.011)
    assert mape(estimates, ACTUAL) == pytest.approx(16.42, abs=0.005)


def test_a_cubic_fitted_to_table_5_is_formula_8():
    fitted = Polynomial.fit(PEAKS, np.array(TABLE_5), top_k=10, degree=3)
    np.testing.assert_allclose(fitted.coefficients, FORMULA_8, rtol=0.005)


def test_r_squared():
    assert r_squared([1, 2, 4], [1, 2, 3]) == pytest.approx(0.5)


def test_back_propagation_agrees_with_autograd():
    torch.manual_seed(0)
    weights, x = torch.randn(5 * 4 + 1, dtype=torch.float64), torch.randn(6, 3, dtype=torch.float64)
    expected = torch.autograd.functional.jacobian(lambda weights: forward(weights, x, 4)[0], weights)
    torch.testing.assert_close(forward(weights, x, 4)[1], expected)


def test_prediction_is_the_function_that_was_trained():
    x = np.random.default_rng(0).normal(size=(30, 3))
    network = BPNetwork.fit(x, x[:, 0] * x[:, 1], hidden_units=4)
    scaled = torch.tensor((x - network.input_mean) / network.input_scale)
    trained = forward(torch.tensor(network.weights, dtype=torch.float64), scaled, 4)[0].numpy()
    np.testing.assert_allclose(network.predict(x), trained * network.output_scale + network.output_mean)


@pytest.mark.parametrize("noise", [0.05, 0.3])
def test_bayesian_regularisation_recovers_known_noise_without_overfitting(noise):
    rng = np.random.default_rng(1)
    x, fresh = rng.uniform(-3, 3, (150, 1)), np.linspace(-2.8, 2.8, 99)[:, None]
    network = BPNetwork.fit(x, np.sin(x[:, 0]) + rng.normal(0, noise, len(x)), hidden_units=30)
    assert network.noise == pytest.approx(noise, rel=0.15)
    assert 3 < network.effective_parameters < 12 < len(network.weights)
    assert np.std(network.predict(fresh) - np.sin(fresh[:, 0])) < 0.4 * noise


def test_pure_noise_is_not_learnt():
    rng = np.random.default_rng(2)
    network = BPNetwork.fit(rng.normal(size=(60, 5)), rng.normal(size=60))
    assert network.noise == pytest.approx(1, abs=0.1)
    assert network.effective_parameters < 6  # no more than a straight line, of 211 weights
