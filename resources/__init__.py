"""Small data that ships with the package."""
