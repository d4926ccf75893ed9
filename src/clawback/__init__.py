"""Record a humanoid rollout once; replay, verify, score, render and review it as often as needed."""
