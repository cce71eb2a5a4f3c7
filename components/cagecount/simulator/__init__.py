"""A simulated cage: its school, its sea, its echoes, and the files that a sonar would write."""

from cagecount.simulator.detections import simulate_scan
from cagecount.simulator.scene import PAPER_LAYOUT, Acoustics, Scene
from cagecount.simulator.writer import Sonar, write_aris

__all__ = ["PAPER_LAYOUT", "Acoustics", "Scene", "Sonar", "simulate_scan", "write_aris"]
