# The three deployments on a process work pool. docs/runbook.md has the steps.
# TRIPMIX_WORKSPACE must be an absolute path: a worker starts each run in a temporary folder.
# Export PREFECT_API_AUTH_STRING as create_work_pool.py describes, and keep it out of this file:
# Prefect stores job variables in its database.
name: tripmix

# The code is installed where the worker runs, so there is nothing to fetch.
pull: []

definitions:
  common: &common
    name: work-pool
    parameters:
      workspace: "{{ $TRIPMIX_WORKSPACE }}"
    work_pool:
      name: tripmix

deployments:
  - <<: *common
    entrypoint: tripmix.flows.weekly_flow.weekly
    schedules:
      - slug: weekly
        cron: "0 6 * * 1"
        timezone: UTC  # keep it equal to the workspace's
  - <<: *common
    entrypoint: tripmix.flows.backfill_flow.backfill
  - <<: *common
    entrypoint: tripmix.flows.evaluate_flow.evaluate
