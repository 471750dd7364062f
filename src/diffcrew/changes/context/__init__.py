"""The code around a group's diff: enclosing functions, and uses of what it breaks."""
