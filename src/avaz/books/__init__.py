"""A book's file to an audiobook."""
