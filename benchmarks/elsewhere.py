"""Other farms than the paper's: another cage, another sonar, other fish and other water. One for each seed."""

from typing import NamedTuple

from benchmarks.dataset import Bursts
from cagecount.simulator import Acoustics
from cagecount.site import Layout, Mount

SAMPLES = 650


class Elsewhere(NamedTuple):
    net_m: tuple[float, float, float]
    pan_deg: float
    tilt_deg: float
    length_m: float
    acoustics: Acoustics
    ping_mode: int  # 6 and 9 are an ARIS 3000's 64 and 128 beams

    @property
    def scene(self) -> dict:
        layout = Layout(net_m=self.net_m, sonar=Mount(depth_m=0.5, pan_deg=self.pan_deg, tilt_deg=self.tilt_deg))
        return {"layout": layout, "length_m": self.length_m, "acoustics": self.acoustics}

    @property
    def sonar(self) -> Bursts:
        return Bursts.for_layout(self.scene["layout"], samples=SAMPLES, ping_mode=self.ping_mode)


ELSEWHERE = {
    0: Elsewhere((5, 4, 4), 20, 8, 0.18, Acoustics(-3, 2.5, 1.6, 2), 9),  # for development only
    1: Elsewhere((7, 3.5, 4), 60, 12, 0.19, Acoustics(-3, 2, 1.5, 2), 9),
    2: Elsewhere((4, 4, 4), 10, 8, 0.13, Acoustics(-2, 3, 0.7, 1.5), 9),
    3: Elsewhere((8, 3, 4), -30, 10, 0.22, Acoustics(-4, 1.5, 2, 3), 6),
}
