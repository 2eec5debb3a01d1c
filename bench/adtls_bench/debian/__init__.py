"""Packages from Debian's archive, fetched without root and without a change to the system."""
