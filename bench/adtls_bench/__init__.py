"""Runs DNS servers in a private lab, drives them with load and stores the results."""
