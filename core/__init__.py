"""All that recording needs: the loop, the store, scenes, physics, agents and motion."""
