"""Speed and memory, beside HumanCLAW's. Each module has `measure(scratch) -> Iterator[Row]`."""
