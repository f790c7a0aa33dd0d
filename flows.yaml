# An example for `envassay serve`, which runs the project that `make demo` creates. See docs/team.md.
projects:
  - path: envassay-demo
    backends: [mujoco]
    schedules:
      - {cron: "0 2 * * *", timezone: Europe/Berlin}
task_runner: {processes: 2}
