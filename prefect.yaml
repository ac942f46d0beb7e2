# `prefect deploy --all` registers these. Workers run them from the folder that you deployed from.
name: donewhen
pull: null

deployments:
  - name: run
    entrypoint: donewhen.flows.goal_loop
    work_pool: &pool
      name: donewhen

  - name: audit
    entrypoint: donewhen.flows.completion_audit
    work_pool: *pool
    parameters:
      goal: goal.yaml # this project's own, so donewhen audits itself
    schedules:
      - slug: nightly
        cron: "0 3 * * *"

  - name: drain
    entrypoint: donewhen.flows.drain_inbox
    work_pool: *pool

  - name: task # a list with more than one job starts this for each of its tasks
    entrypoint: donewhen.flows.list_task
    work_pool: *pool
