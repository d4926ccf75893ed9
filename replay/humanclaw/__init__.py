"""HumanCLAW's rollout folders: reading, importing and exporting them."""
