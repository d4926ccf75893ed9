"""What `run` and `branch` share: choosing episodes, players and conditions, and recording one rollout."""
