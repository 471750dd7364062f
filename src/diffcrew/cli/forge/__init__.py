"""The commands' work on a pull request: the CI, its event, the visit and the post."""
