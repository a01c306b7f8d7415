# For `prefect deploy --all`. `pagemill serve` creates the same deployments without this file,
# and the work pool, the gpu limit and the automations too. See docs/deployments.md.
name: pagemill

# Workers run the installed package, so there is nothing to build, push or pull.
build: []
push: []
pull: []

definitions:
  runs: &runs
    name: pagemill
    work_queue_name: default
  # The automations find runs by these tags.
  resumable: &resumable [pagemill, resumes-after-crash]

deployments:
  - name: on-demand
    description: Convert PDFs into a workspace.
    entrypoint: pagemill.flows.convert.convert
    work_pool: *runs
    tags: *resumable
    parameters:
      workspace: &workspace ~/pagemill/workspace

  - name: inbox
    description: Convert what is new in a folder, on a schedule.
    entrypoint: pagemill.flows.convert.convert
    work_pool: *runs
    tags: *resumable
    # Put in your own paths, absolute or s3://, and make the schedule active.
    parameters:
      workspace: *workspace
      pdfs: [~/pagemill/inbox]
    schedules:
      - cron: "*/5 * * * *"
        slug: pagemill-serve
        active: false

  - name: failed-pages
    description: Redo the pages of a workspace that failed.
    entrypoint: pagemill.flows.retry.retry
    work_pool: *runs
    tags: *resumable
    parameters:
      workspace: *workspace

  # What `--work-pool pagemill` runs. It has its pool's name.
  - name: pagemill
    description: One batch of a conversion. The conversion starts it, and replaces a lost one.
    entrypoint: pagemill.flows.batch.batch
    work_pool:
      name: pagemill
      work_queue_name: batches
    tags: [pagemill]
