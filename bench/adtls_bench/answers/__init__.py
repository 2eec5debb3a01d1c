"""What the lab holds for each question, and the checks of a server's answers against it."""
