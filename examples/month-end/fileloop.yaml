# Under `fileloop dev`, loads at 18:00 London time on the last day of each month.
# `fileloop run` loads at once, whatever the schedule.
pipelines:
  stock:
    source:
      url: inbox
    schedule: "0 18 L * *"
    timezone: Europe/London
