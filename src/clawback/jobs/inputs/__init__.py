"""From PATH to open recordings, whether it names stores, packed zips or HumanCLAW's folders."""
