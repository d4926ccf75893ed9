"""What `metrics`, `compare`, `compose` and `report` share: scoring one rollout, and the files around that."""
