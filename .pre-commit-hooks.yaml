- id: diffcrew-scan
  name: diffcrew scan
  description: Stops a commit that adds a secret, a conflict marker or a hidden character.
  entry: diffcrew scan --staged
  language: python
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit]
- id: diffcrew-agents
  name: diffcrew agents check
  description: Checks the agent files that a commit changes.
  entry: diffcrew agents check
  language: python
  files: (^|/)\.claude/agents/.+\.md$
