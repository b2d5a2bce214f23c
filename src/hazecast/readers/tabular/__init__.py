"""Table readers: bytes to cells to measurements."""
