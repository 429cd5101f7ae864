- id: git-mc-review
  name: git mc review
  description: Reject secrets and conflict markers, then offer a review by a local model. Requires git-mc on PATH.
  entry: git mc hook run
  language: system
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
