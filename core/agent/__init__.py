"""Agents: a VLM planner with its verifier, and a scripted route follower."""
