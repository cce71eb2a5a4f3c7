timezone: Etc/UTC
cages:
  raft-1:
    inbox: inbox/raft-1
    layouts:
      - since: 2023-03-01
        net_m: [6, 3, 4]
        sonar: {depth_m: 0.35, pan_deg: 45, tilt_deg: 10}
max_error_percent: 100
