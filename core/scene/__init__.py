"""Scene datasets, meshes, bodies and episodes, loaded without an engine."""
