"""Period means and population exposure by district."""
