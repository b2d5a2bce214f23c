"""A simulated region whose true PM2.5 is known."""
