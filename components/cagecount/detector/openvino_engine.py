"""Asynchronous inference in OpenVINO, for a CPU."""

from collections import deque
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import openvino as ov

from cagecount.detector.inference import GRAPH, Outputs


class OpenVinoEngine:
    """Keeps every core busy with a frame of its own while the next ones are read."""

    def __init__(self, folder: Path) -> None:
        # Unpinned, and with a deep queue, it takes up whichever core the reader leaves free.
        options = {"PERFORMANCE_HINT": "THROUGHPUT", "ENABLE_CPU_PINNING": False}
        self._model = ov.Core().compile_model(folder / GRAPH, "CPU", options)
        self._depth = 8 * self._model.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")

    def __call__(self, images: Iterable[np.ndarray]) -> Outputs:
        """Each image's outputs, in order. They are valid until the next are asked for."""
        running: deque[ov.InferRequest] = deque()
        for image in images:
            if len(running) < self._depth:
                request = self._model.create_infer_request()
            else:
                request = running.popleft()
                yield self._outputs(request)
            request.start_async(image[None], share_inputs=True)
            running.append(request)
        yield from map(self._outputs, running)

    @staticmethod
    def _outputs(request: ov.InferRequest) -> tuple[np.ndarray, np.ndarray]:
        request.wait()
        return request.get_output_tensor(0).data[0], request.get_output_tensor(1).data[0]
