"""Posts a report to GitHub, GitLab or Slack."""
