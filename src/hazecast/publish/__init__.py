"""What an agency issues: alerts and the fan chart."""
