"""Motion generators, which turn a skill into half a second of poses."""
