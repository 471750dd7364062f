"""Work that is no review: a task for an agent, or a fix. The result is text and a patch."""
