"""What the tests of the real daemon share."""
