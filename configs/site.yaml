# A cagecount site. Paths are relative to this file. Every key is explained in docs/site.md.
timezone: Asia/Shanghai

# day_starts_at: "12:00"        # if you record overnight, turn the date at noon to keep nights whole
# notify: ["${FARM_SLACK_URL}"] # Apprise addresses for alerts; ${NAME} comes from the environment
# keep_recordings_days: 90      # for ever unless given; labelled and calibration recordings always stay

# store: s3://farm/store        # servers are optional: see docs/deployment.md
# label_studio_url: http://127.0.0.1:8080

cages:
  raft-1:
    inbox: inbox/raft-1         # where the sonar's computer drops recordings
    # clear_inbox: true         # delete each file there once its copy is verified
    # cron: "0 6 * * *"         # when `cagecount serve` scores this cage
    # mean_weight_g: 120        # with these two, the report gives biomass and daily feed
    # feed_rate_percent: 2.5
    layouts:                    # add an entry whenever the net or the sonar's position changes
      - since: 2023-03-01       # on or before the first recording
        net_m: [6, 3, 4]        # length, width, depth
        sonar: {depth_m: 0.35, pan_deg: 45, tilt_deg: 10}   # pan: left of straight across; tilt: downwards

# Cages built alike can share labels, known counts and one model:
#
# layouts:
#   raft:
#     net_m: [6, 3, 4]
#     sonar: {depth_m: 0.35, pan_deg: 45, tilt_deg: 10}
#
# and in each cage, layouts: [{since: 2023-03-01, name: raft}]
