"""Nightly fish counts for farm cages from ARIS sonar recordings."""

import os

# Set before any of these libraries is imported, so that none of them phones home.
os.environ.update(
    DO_NOT_TRACK="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    OPENVINO_TELEMETRY_OPTOUT="1",  # NNCF reports through the same package
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    YOLO_AUTOINSTALL="false",
    YOLO_OFFLINE="true",
)
# Without keys, boto3 would ask the address at which EC2 hands them out.
os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
# A damaged video gets one error of ours instead of pages from the decoder.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
