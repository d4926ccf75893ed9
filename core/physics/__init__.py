"""Half-physics: the contract's maths, and the engines that run it."""
