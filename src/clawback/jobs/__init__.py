"""Each command as a typed function, in the module of its name. The subpackages hold what several commands share."""
