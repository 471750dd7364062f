"""Plans a review, runs it, then anchors, merges and verifies what was found."""
