"""Clients that each have their own connection and timing: those of a file, or made-up ones."""
