"""An IPsec tunnel between the lab and a network namespace for its clients."""
