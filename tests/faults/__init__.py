"""What the daemon does when the machine under it misbehaves."""
