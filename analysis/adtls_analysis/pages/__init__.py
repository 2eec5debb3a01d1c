"""The parts of the pages that people read: opening charts, findings, warnings and verdicts."""
