"""The byte layout of an .aris file, for the reader and the simulator's writer."""

import numpy as np

HEADER_BYTES = 1024
SIGNATURE = 0x05464444
DIDSON_SIGNATURES = (0x03464444, 0x04464444)
FULL_SCALE_DB = 80  # a sample of 255

BEAMS_BY_PING_MODE = np.array([0] + [48] * 2 + [96] * 3 + [64] * 3 + [128] * 4)
MODELS = {0: "ARIS 1800", 1: "ARIS 3000", 2: "ARIS 1200"}


def _layout(**fields: tuple[int, str]) -> np.dtype:
    offsets, formats = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "offsets": offsets, "formats": formats, "itemsize": HEADER_BYTES})


FILE_HEADER = _layout(
    signature=(0, "<u4"),
    frames=(4, "<u4"),
    beams=(16, "<u4"),
    samples=(24, "<u4"),
    serial=(44, "<u4"),
)

FRAME_HEADER = _layout(
    index=(0, "<u4"),
    time_us=(4, "<u8"),
    signature=(12, "<u4"),
    sonar_time_us=(20, "<u8"),
    gain_db=(68, "<u4"),
    attitude_deg=(160, "3<f4"),  # heading, pitch, roll
    ping_mode=(436, "<u4"),
    high_frequency=(440, "<u4"),
    sample_period_us=(452, "<u4"),
    transmitting=(456, "<u4"),
    frame_rate=(460, "<f4"),
    sound_speed=(464, "<f4"),
    samples=(468, "<u4"),
    start_delay_us=(476, "<u4"),
    telephoto=(480, "<u4"),
    model=(484, "<u4"),
    serial=(488, "<u4"),
    reordered=(516, "<u4"),
)
