"""The review site: static pages that open from a folder, and name no local path."""
