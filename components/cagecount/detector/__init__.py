"""CSAM-YOLOv8. Training needs torch; scoring on a CPU needs only OpenVINO."""
