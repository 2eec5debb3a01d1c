"""The soak. soak.py has its checks, and is run by name: `make soak`."""
