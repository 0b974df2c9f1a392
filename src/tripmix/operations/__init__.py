"""Looking after a workspace: what is due or stale, taking back, pruning and erasing."""
