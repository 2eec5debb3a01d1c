"""Holds the code to what earlier releases offered. Each has a folder here, named after it."""
