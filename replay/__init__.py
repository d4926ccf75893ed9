"""Re-simulation, HumanCLAW import and export, and scoring."""
