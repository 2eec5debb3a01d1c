"""Reads result files and turns them into tables, plots and verdicts. Runs no server."""
